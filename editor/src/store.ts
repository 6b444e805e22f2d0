import { create } from "zustand";
import type { Snapshot } from "./tab";
import type { End, Point, Reading, Registry, Status } from "./types";

/** A position, which is found only when the part is added, as the tool and the graph are known by then. */
export type Spot = (tool?: string) => Point;

/** Where a new part goes, and the port that waits to be wired to it. `isOutput` asks for a file. */
export type Placement = { at: Spot; from?: End; to?: End; isOutput?: boolean };

export type Dialog =
  | { type: "start" | "fromData" | "open" | "text" | "conflict" | "keys" }
  | ({ type: "data" | "quick" } & Placement);

export type State = Reading & {
  registry: Registry;
  /** The graph's file. Its text is the document; the view is the server's reading of it. */
  path: string | null;
  past: Snapshot[];
  future: Snapshot[];
  isRestored: boolean;
  isOffline: boolean;
  status: Status;
  /** How many runs have ended, so that previews know to look again. */
  runs: number;
  isSummaryShown: boolean;
  selection: string[];
  preview: End | null;
  dialog: Dialog | null;
  toast: { text: string; isError: boolean } | null;
  theme: "light" | "dark";
};

export const IDLE: Status = { state: "idle", message: "", seconds: 0, files: [], parts: {} };

const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;

export const useEditor = create<State>(() => ({
  registry: { project: "", graph: null, projectKey: "", gallery: {}, tools: {}, kinds: {}, saving: {} },
  path: null,
  text: "",
  saved: null,
  version: "",
  view: { parts: [], problems: [] },
  isEdited: false,
  isBehind: false,
  drafts: [],
  warning: "",
  faults: [],
  stored: {},
  stamp: "",
  past: [],
  future: [],
  isRestored: false,
  isOffline: false,
  status: IDLE,
  runs: 0,
  isSummaryShown: false,
  selection: [],
  preview: null,
  dialog: null,
  toast: null,
  theme: (localStorage.getItem("theme") as State["theme"] | null) ?? (prefersDark ? "dark" : "light"),
}));

export const { getState: state, setState: update } = useEditor;

export function partById(id: string) {
  return state().view.parts.find((part) => part.id === id);
}

export function say(text: string) {
  update({ toast: { text, isError: false } });
}

export function complain(error: unknown) {
  update({ toast: { text: error instanceof Error ? error.message : `${error}`, isError: true } });
}

export function show(dialog: Dialog | null) {
  update({ dialog });
}
