/** What the server sends. Everything about a tool comes from its JSON Schema. */

export type Schema = {
  type?: string;
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: string[];
  anyOf?: Schema[];
  items?: Schema;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  minItems?: number;
  maxItems?: number;
  required?: string[];
  format?: string;
  "x-offers"?: { what: string; ports: string[] };
  "x-suggests"?: string[];
  "x-captions"?: string[];
  "x-keywords"?: string[];
  "x-listing"?: { group: string; rank: number[] };
  "x-kind"?: string;
  "x-only"?: Record<string, string | string[]>;
  "x-variants"?: Record<string, Record<string, Schema>>;
  "x-needs"?: string;
  "x-outputs"?: Record<string, Schema>;
};

export type Registry = {
  project: string;
  graph: string | null;
  /** Tells this project from others that were served on the same port. */
  projectKey: string;
  gallery: Record<string, string>;
  tools: Record<string, Schema>;
  kinds: Record<string, { takes: string[]; takesOne: string[]; options: Schema | null; endings: string[] }>;
  saving: Schema;
};

export type Wire = string | string[] | Record<string, string>;
/** A number is text, as JSON cannot tell the count 1 from the share 1.0. A mapping keeps its order. */
export type Value = string | boolean | null | { number: string } | Value[] | { rows: [string, Value][] };
export type Setting = { yaml: string; items: string[]; value: Value };
export type Point = [number, number];

/** An input, a node or an output of the graph. */
export type Part = {
  id: string;
  name: string;
  section: "inputs" | "nodes" | "outputs";
  position: Point | null;
  /** Stands for all that its result depends on. Null while it, or anything upstream, fails the check. */
  key: string | null;
  problems: string[];
  wires: Record<string, Wire>;
  settings: Record<string, Setting>;
  /** The columns, layers or predictors of each output. */
  names: Record<string, string[]>;
  kind?: string | null;
  path?: string;
  tool?: string;
  note?: string;
  absent?: string[];
};

export type View = { parts: Part[]; problems: string[]; unreadable?: boolean; folder?: string };
export type Edit = { op: "set" | "delete" | "rename"; path: string[]; value?: unknown; yaml?: string };
/** One end of a wire. An input's only port is "". */
export type End = { id: string; port: string };

export type PartStatus = {
  state: "done" | "cached" | "running" | "failed" | "stale" | null;
  seconds?: number;
  message?: string;
  /** The outputs that can be previewed without a run. */
  ready?: string[];
  notes: { text: string; warning: boolean }[];
};

export type Status = {
  state: "idle" | "running" | "done" | "failed" | "cancelled";
  message: string;
  seconds: number;
  progress?: { label: string; share?: number } | null;
  isCancelling?: boolean;
  /** Whether the run only computes a value for the preview. */
  isLook?: boolean;
  /** Whether a file behind the page's reading has changed. */
  isOutdated?: boolean;
  files: string[];
  summary?: RunSummary | null;
  /** By key. */
  parts: Record<string, PartStatus>;
};

export type RunSummary = {
  topics: { topic: string; notes: PartStatus["notes"] }[];
  files: string[];
  seconds: number;
  main: End | null;
  /** The node that was run to, if not all was run. */
  target: string | null;
  unneeded: string[];
};

export type Draft = {
  path: string;
  text: string;
  version: string;
  time: number;
  isNew: boolean;
  isBehind: boolean;
};

/** The server's answer to a graph's text. */
export type Reading = {
  text: string;
  /** The version of the file that the text started from. */
  version: string;
  /** The file as it is now. */
  saved: string | null;
  isEdited: boolean;
  /** Whether the file has changed since that version. */
  isBehind: boolean;
  /** The other drafts of this graph. */
  drafts: Draft[];
  /** Why no draft can be kept, if so. */
  warning: string;
  view: View;
  faults: { line: number; text: string }[];
  /** By key: the outputs that are saved, and the nodes that are cached on disk. */
  stored: Record<string, string>;
  /** Names the state of the files that were read. */
  stamp: string;
};
