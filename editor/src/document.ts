/** Opening, changing and saving the graph. */

import { get, post, Refusal } from "./api";
import { complain, IDLE, type State, say, show, state, update } from "./store";
import { findStranded, hold, release, remember, type Snapshot, tab, type Unsent } from "./tab";
import type { Draft, Edit, Reading } from "./types";

/** The version of a text whose file has been replaced since. Saving it asks first. */
const REPLACED = "replaced";

/** Nothing of one graph may show on the next. */
const FRESH: Partial<State> = {
  past: [],
  future: [],
  selection: [],
  preview: null,
  dialog: null,
  toast: null,
  status: IDLE,
  isSummaryShown: false,
};

let queue: Promise<unknown> = Promise.resolve();
/** The field whose typing the last step of undo holds. */
let typingIn: string | null = null;
let isLeaving = false;

/** Each step starts from the text that the one before it left. Resolves to whether it worked. */
export function inTurn(step: () => Promise<unknown>): Promise<boolean> {
  const done = queue
    .then(sendTyped)
    .then(step)
    .then(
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

async function read(changes: Partial<Snapshot> & { edits?: Edit[] }): Promise<Reading> {
  const isOwn = tab.hasEdits || Object.keys(changes).length > 0;
  const reading = await post<Reading>("edit", {
    ...current(),
    before: isOwn ? state().text : null,
    ...changes,
  });
  // A part that is as it was keeps its identity, so its node is not drawn again.
  const before = new Map(state().view.parts.map((part) => [JSON.stringify(part), part]));
  const parts = reading.view.parts.map((part) => before.get(JSON.stringify(part)) ?? part);
  return { ...reading, view: { ...reading.view, parts } };
}

/** The history once the file is at version `now`. Only texts of the version `known` may replace it unasked. */
function rebase(known: string, now: string): Pick<State, "past" | "future"> {
  const move = ({ text, version }: Snapshot) => ({ text, version: version === known ? now : REPLACED });
  return { past: state().past.map(move), future: state().future.map(move) };
}

function apply(
  reading: Reading,
  more: Partial<State> = {},
  isOwn = tab.hasEdits || reading.text !== state().text,
) {
  update({ ...reading, ...(reading.isEdited ? {} : { isRestored: false }), ...more });
  const { path, text, version, isEdited } = state();
  if (!isEdited) update(rebase(version, version));
  remember({ path: path ?? "", text, version, hasEdits: isEdited && isOwn });
}

function record(reading: Reading, more: Partial<State> = {}, field: string | null = null) {
  const { text, version, past } = state();
  if (reading.text === text) return apply(reading, more);
  const goesOn = field !== null && field === typingIn;
  typingIn = field;
  apply(reading, { ...more, past: goesOn ? past : [...past, { text, version }], future: [] });
}

const asChange = ({ text, edits }: Unsent) => (edits ? { edits } : { text });

/** Text that the server refuses is let go, but not text that never reached it. */
async function sendTyped() {
  for (const [name, unsent] of Object.entries(state().path ? tab.unsent : {})) {
    try {
      record(await read(asChange(unsent)), {}, name);
      release(name, unsent);
    } catch (error) {
      if (!(error instanceof Refusal && error.isUnheard)) release(name, unsent);
      throw error;
    }
  }
}

/** What is typed after this is another step of undo. */
export function endTyping() {
  return inTurn(async () => {
    typingIn = null;
  });
}

export type Change = Edit[] | { edits: Edit[]; select: string[] };

/** One step of undo. `make` runs when its turn comes, so it sees the graph as it is then. */
export function change(make: () => Change) {
  return inTurn(async () => {
    const made = make();
    const { edits, select } = Array.isArray(made) ? { edits: made, select: undefined } : made;
    if (!edits.length) return;
    const unsent = { text: "", edits };
    hold("change", unsent); // A reload before the answer makes the change again.
    try {
      record(await read({ edits }), select ? { selection: select } : {});
    } catch (error) {
      if (!isLeaving) release("change", unsent);
      throw error;
    }
    release("change", unsent);
  });
}

/** Checks again, for files may have changed and results may have arrived. */
export function refresh() {
  return inTurn(async () => state().path && apply(await read({})));
}

function travel(from: "past" | "future", to: "past" | "future") {
  return inTurn(async () => {
    const { text, version, [from]: steps, [to]: others } = state();
    const step = steps.at(-1);
    typingIn = null;
    if (step) apply(await read(step), { [from]: steps.slice(0, -1), [to]: [...others, { text, version }] });
  });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

export type GraphFile = Snapshot & { path: string; saved: string | null; drafts: Draft[] };

/**
 * Opens the given draft, or else the newest one that started from the file as it is now, or else the file.
 * A draft that is gone by now is passed over, unless it holds this tab's own edits.
 */
export function open(path: string, draft?: Snapshot, { isOwn = false } = {}) {
  return inTurn(async () => {
    const file = await get<GraphFile>("graph", { path });
    const wanted = isOwn ? draft : file.drafts.find((each) => each.text === draft?.text);
    const { text, version } = wanted ?? file.drafts.find((each) => !each.isBehind) ?? file;
    const reading = await post<Reading>("edit", {
      path: file.path,
      text,
      version,
      before: isOwn ? text : null,
    });
    typingIn = null;
    apply(reading, { ...FRESH, path: file.path, isRestored: reading.isEdited }, isOwn);
  });
}

/** What was typed in another tab while the server was away becomes a draft. */
async function rescueStranded() {
  for (const [name, { path, unsent, ...start }] of findStranded()) {
    let { text, version } = start;
    localStorage.removeItem(name); // Else a text that the server refuses would come back at each start.
    for (const each of Object.values(unsent))
      ({ text, version } = await post<Reading>("edit", {
        path,
        text,
        version,
        before: text,
        ...asChange(each),
      }));
  }
}

/** Opens what this tab had before its reload, or else the graph that the editor was started with. */
export async function resume() {
  const { projectKey, graph } = state().registry;
  if (tab.projectKey !== projectKey || tab.launchedWith !== graph)
    remember({
      id: crypto.randomUUID(),
      projectKey,
      launchedWith: graph,
      path: "",
      hasEdits: false,
      unsent: {},
    });
  await rescueStranded().catch(complain);
  const { path, text, version, hasEdits, isInYaml, unsent } = tab;
  const isOwn = hasEdits || Object.keys(unsent).length > 0;
  const first = path || graph;
  if (!first || !(await open(first, { text, version }, { isOwn }))) {
    remember({ unsent: {} });
    return show({ type: "start" });
  }
  await endTyping();
  update({ isRestored: state().isEdited });
  if (path && isInYaml) show({ type: "text" });
}

/** Goes back to the file as it is on disk. It is a step of undo. */
export function discard() {
  return inTurn(async () => {
    const { text, version } = await get<GraphFile>("graph", { path: state().path ?? "" });
    record(await read({ text, version }), { selection: [] });
    if (state().dialog?.type === "conflict") show(null);
  });
}

export function save({ overwrite = false } = {}) {
  return inTurn(async () => {
    try {
      const { version } = await post<{ version: string }>("save", { ...current(), overwrite });
      update({ ...rebase(state().version, version), version });
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 409)) throw error;
      return show({ type: "conflict" });
    }
    typingIn = null;
    if (state().dialog?.type === "conflict") show(null);
    say(`Saved ${state().path}`);
    apply(await read({}));
  });
}

addEventListener("beforeunload", () => {
  isLeaving = true;
  (document.activeElement as HTMLElement | null)?.blur(); // A field sends its text when it is left.
});
