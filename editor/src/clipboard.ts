/** Copied parts. The browser keeps them, so that they can go into another graph or tab. */

import type { Rect } from "@xyflow/react";
import { post } from "./api";
import { boundsOf, boxOf, positionOf } from "./canvas/layout";
import { change, inTurn } from "./document";
import { paste } from "./edits";
import { fromJson, toJson } from "./forms/values";
import { latestId } from "./selection";
import { partById, say, state } from "./store";
import type { Part, Point } from "./types";

/** `folder` is that of their graph, from which their paths start. */
type Copied = { parts: Part[]; folder: string };
/** Finds the corner for parts that take this much room. */
type Placer = (bounds: Rect) => Point;

const KEY = "copied parts";

function take(ids: string[]): Copied {
  const parts = ids.flatMap((id) => partById(latestId(id)) ?? []);
  return {
    parts: parts.map((part) => ({ ...part, position: positionOf(part) })),
    folder: state().view.folder ?? "",
  };
}

export const hasCopied = () => localStorage.getItem(KEY) !== null;

/** It waits for its turn, so that a setting that was just typed is copied too. */
export function copyParts(ids: string[]) {
  return inTurn(async () => ids.length && localStorage.setItem(KEY, JSON.stringify(take(ids))));
}

/** The parts with the paths by which this graph reaches the same files. */
async function relink({ parts, folder }: Copied): Promise<Part[]> {
  if (folder === state().view.folder) return parts;
  const files = parts.flatMap(({ id, kind, settings }) =>
    kind && settings[kind] ? [[id, toJson(settings[kind].value)]] : [],
  );
  const sources = Object.fromEntries(files);
  const moved = await post<Record<string, unknown>>("relink", { sources, folder, graph: state().path });
  return parts.map((part) => {
    if (!part.kind || !(part.id in moved)) return part;
    const path = { yaml: JSON.stringify(moved[part.id]), items: [], value: fromJson(moved[part.id]) };
    return { ...part, settings: { ...part.settings, [part.kind]: path } };
  });
}

function insert(find: () => Copied | null, place: Placer) {
  let parts: Part[] = [];
  inTurn(async () => {
    const copied = find();
    if (copied) parts = await relink(copied);
    else say("Nothing has been copied yet.");
  });
  return change(() => {
    if (!parts.length) return [];
    const bounds = boundsOf(parts.map(boxOf));
    const [x, y] = place(bounds);
    return paste(parts, [x - bounds.x, y - bounds.y]);
  });
}

export const pasteParts = (place: Placer) =>
  insert(() => JSON.parse(localStorage.getItem(KEY) ?? "null"), place);
export const duplicateParts = (ids: string[], place: Placer) => insert(() => take(ids), place);
