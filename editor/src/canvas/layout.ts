/** Where the parts lie on the canvas. */

import dagre from "@dagrejs/dagre";
import type { Rect } from "@xyflow/react";
import { inputsOf, outputsOf, sourcesOf, toolInputs, toolOutputs } from "../ports";
import { latestId } from "../selection";
import { state } from "../store";
import type { Part, Point } from "../types";

export const NODE_WIDTH = 264;
export const FIT = { maxZoom: 1, padding: "24px" } as const;
export const LEAST_ZOOM = 0.08;
const GAP = 26;
/** A graph is folded into rows if it is wider than this, as its titles would not fit their nodes. */
const WIDEST = 2700;

/** Without the outputs that the node will not have with its present inputs and settings. */
export function shownOutputs(part: Part, wired: string[]) {
  return outputsOf(part).filter(({ name }) => !part.absent?.includes(name) || wired.includes(name));
}

const nodeSize = (rows: number, notes: number) => ({ width: NODE_WIDTH, height: 58 + 22 * rows + notes });

/** Of a node that is about to be added, with room for a problem. Without a tool, it is a file. */
export function newSize(tool?: string) {
  if (tool === undefined) return nodeSize(0, 0);
  return nodeSize(Math.max(toolInputs(tool).length, toolOutputs(tool).length), 60);
}

function size(part: Part) {
  const rows = Math.max(inputsOf(part).length, shownOutputs(part, []).length);
  const notes = [part.note ?? "", ...part.problems].reduce(
    (sum, text) => sum + (text ? 12 + 15 * Math.ceil(text.length / 42) : 0),
    0,
  );
  return part.section === "nodes" ? nodeSize(rows, notes) : { width: 210, height: 50 + notes };
}

export function boundsOf(boxes: Rect[]): Rect {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  return { x, y, width: right - x, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

/** Moves the columns of a long, flat graph into rows, as a line of text is wrapped. */
function fold(boxes: Rect[]) {
  const middle = (box: Rect) => box.x + box.width / 2;
  const columns = [...new Set(boxes.map(middle))].toSorted((a, b) => a - b);
  const { width, height } = boundsOf(boxes);
  const count = Math.min(Math.ceil(width / WIDEST), Math.round(Math.sqrt(width / height)));
  if (count < 2) return;
  const rowOf = (box: Rect) => Math.floor(columns.indexOf(middle(box)) / Math.ceil(columns.length / count));
  const rows = [...Array(count).keys()].map((row) => boxes.filter((box) => rowOf(box) === row));
  let top = 0;
  for (const row of rows.filter((each) => each.length)) {
    const bounds = boundsOf(row);
    for (const box of row) Object.assign(box, { x: box.x - bounds.x, y: box.y - bounds.y + top });
    top += bounds.height + 5 * GAP;
  }
}

/** A position for every part, from left to right. */
export function arranged(parts: Part[]): Map<string, Point> {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: GAP, ranksep: 56 });
  for (const part of parts) graph.setNode(part.id, size(part));
  for (const part of parts) {
    const sources = Object.keys(part.wires).flatMap((name) => sourcesOf(part, name));
    for (const { id } of sources) if (graph.hasNode(id)) graph.setEdge(id, part.id, {});
  }
  dagre.layout(graph);
  const boxes = new Map<string, Rect>();
  for (const { id } of parts) {
    const { x, y, width, height } = graph.node(id);
    boxes.set(id, { x: x - width / 2, y: y - height / 2, width, height });
  }
  if (boxes.size) fold([...boxes.values()]);
  return new Map([...boxes].map(([id, { x, y }]) => [id, [Math.round(x), Math.round(y)]]));
}

/** Of the parts that have no position in the file. They stay where they were first shown. */
let automatic = { path: null as string | null, positions: new Map<string, Point>() };

export function positionOf(part: Part): Point {
  const { path, view } = state();
  if (part.position) return part.position;
  if (automatic.path !== path) automatic = { path, positions: new Map() };
  const { positions } = automatic;
  if (!positions.has(part.id)) for (const [id, at] of [...positions]) positions.set(latestId(id), at);
  if (!positions.has(part.id)) {
    const isUnplaced = view.parts.every((each) => !each.position);
    for (const [id, at] of arranged(view.parts)) if (isUnplaced || !positions.has(id)) positions.set(id, at);
  }
  return positions.get(part.id) ?? [0, 0];
}

export function boxOf(part: Part): Rect {
  const [x, y] = positionOf(part);
  return { x, y, ...size(part) };
}

/** A place for a box that no part covers: in `view` if there is room, and near `across` of its width. */
export function findRoom(
  view: Rect,
  { width, height }: Pick<Rect, "width" | "height">,
  across: number,
): Point {
  const taken = state().view.parts.map(boxOf);
  const isFree = ([x, y]: Point) =>
    taken.every(
      (box) =>
        x + width + GAP <= box.x ||
        x >= box.x + box.width + GAP ||
        y + height + GAP <= box.y ||
        y >= box.y + box.height + GAP,
    );
  const steps = (from: number, room: number) =>
    [...Array(25).keys()].map((step) => from + (Math.max(0, room) * step) / 24);
  const wish = view.x + view.width * across;
  const cost = ([x, y]: Point) => 2 * Math.abs(x - wish) + y - view.y;
  const spots = steps(view.x, view.width - width).flatMap((x) =>
    steps(view.y, view.height - height).map((y): Point => [x, y]),
  );
  const spot = spots.filter(isFree).toSorted((a, b) => cost(a) - cost(b))[0] ?? [wish, view.y];
  while (!isFree(spot)) spot[1] += GAP;
  return spot;
}
