/** Keeps the selection, the preview and waiting edits with their parts as those are renamed or removed. */

import { type Change, change } from "./document";
import { partById, state, update, useEditor } from "./store";
import { tab } from "./tab";
import type { Part } from "./types";

/** From each id that has gone to the one that took its place. */
const renamed = new Map<string, string>();

/** The id that this part has by now. */
export function latestId(id: string): string {
  const next = renamed.get(id);
  return next === undefined ? id : latestId(next);
}

/** An edit of one part, as it is when its turn comes. */
export function changePart({ id }: Part, make: (part: Part) => Change) {
  return change(() => {
    const part = partById(latestId(id));
    return part ? make(part) : [];
  });
}

const missingFrom = (parts: Part[], others: Part[]) => {
  const ids = new Set(others.map((other) => other.id));
  return parts.filter((part) => !ids.has(part.id));
};

function noteRenaming(old: Part, fresh: Part) {
  renamed.set(old.id, fresh.id);
  // A note may have been typed while the new name was on its way.
  for (const { path } of Object.values(tab.unsent).flatMap(({ text, edits }) => (text && edits) || []))
    if (path[0] === old.section && path[1] === old.name) path[1] = fresh.name;
}

// A renaming is read from the graph itself, so that one by Undo or in the YAML view counts too.
useEditor.subscribe((now, before) => {
  if (now.path !== before.path) return renamed.clear();
  if (now.view.parts === before.view.parts) return;
  const gone = missingFrom(before.view.parts, now.view.parts);
  const come = missingFrom(now.view.parts, before.view.parts);
  for (const { id } of come) renamed.delete(id);
  const [old, fresh] = gone.length === 1 && come.length === 1 ? [gone[0], come[0]] : [];
  if (old && fresh && old.section === fresh.section && old.tool === fresh.tool) noteRenaming(old, fresh);
  if (!gone.length) return;
  const { selection, preview } = state();
  update({ selection: selection.map(latestId).filter(partById) });
  if (preview && renamed.has(preview.id)) update({ preview: { ...preview, id: latestId(preview.id) } });
});
