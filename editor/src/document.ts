/** Opening, changing and saving the graph. */

import { get, post, Refusal } from "./api";
import { complain, type State, say, show, state, update } from "./store";
import type { Edit, View } from "./types";

let queue: Promise<unknown> = Promise.resolve();

/** Each step starts from the text that the one before it left. Resolves to whether it worked. */
export function inTurn(step: () => Promise<unknown>): Promise<boolean> {
  const done = queue.then(step).then(
    () => true,
    (error) => {
      complain(error);
      return false;
    },
  );
  queue = done;
  return done;
}

export function current() {
  const { path, text, version } = state();
  return { path, text, version };
}

async function read(changes: { text?: string; edits?: Edit[] }): Promise<Pick<State, "text" | "view">> {
  const { text, view } = await post<{ text: string; view: View }>("edit", { ...current(), ...changes });
  // A part that is as it was keeps its identity, so its node is not drawn again.
  const before = new Map(state().view.parts.map((part) => [JSON.stringify(part), part]));
  return {
    text,
    view: { ...view, parts: view.parts.map((part) => before.get(JSON.stringify(part)) ?? part) },
  };
}

function record(next: Pick<State, "text" | "view">, more: Partial<State> = {}) {
  const { text, past } = state();
  update({ ...next, ...more, ...(next.text === text ? {} : { past: [...past, text], future: [] }) });
}

export type Change = Edit[] | { edits: Edit[]; select: string[] };

/** One step of undo. `make` runs when its turn comes, so it sees the graph as it is then. */
export function change(make: () => Change) {
  return inTurn(async () => {
    const made = make();
    const { edits, select } = Array.isArray(made) ? { edits: made, select: undefined } : made;
    if (edits.length) record(await read({ edits }), select ? { selection: select } : {});
  });
}

export function replaceText(text: string) {
  return inTurn(async () => record(await read({ text })));
}

/** Checks again, for files may have changed and results may have arrived. */
export function refresh() {
  return inTurn(async () => state().path && update(await read({})));
}

function travel(from: "past" | "future", to: "past" | "future") {
  return inTurn(async () => {
    const { text, [from]: texts, [to]: others } = state();
    if (texts.length)
      update({
        ...(await read({ text: texts.at(-1) })),
        [from]: texts.slice(0, -1),
        [to]: [...others, text],
      });
  });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

export function open(path: string, { discard = false } = {}) {
  return inTurn(async () => {
    const before = state();
    if (discard) await post("discard", { name: path });
    const file = await get<Pick<State, "path" | "text" | "saved" | "version">>("graph", { path });
    const { view } = await post<{ view: View }>("edit", file);
    const isRestored = file.text !== file.saved && view.parts.length > 0;
    const past = discard ? [...before.past, before.text] : [];
    update({
      ...file,
      view,
      isRestored,
      past,
      future: [],
      selection: [],
      preview: null,
      dialog: null,
      written: {},
    });
    sessionStorage.setItem("graph", path);
  });
}

export function save({ overwrite = false } = {}) {
  return inTurn(async () => {
    try {
      const { version } = await post<{ version: string }>("save", { ...current(), overwrite });
      update({ version, saved: state().text, isRestored: false, dialog: null });
      say(`Saved ${state().path}`);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 409)) throw error;
      show({ type: "conflict" });
    }
  });
}
