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
  required?: string[];
  "x-kind"?: string;
  "x-only"?: Record<string, string>;
  "x-needs"?: string;
  "x-outputs"?: Record<string, Schema>;
};

export type Registry = {
  project: string;
  graph: string | null;
  gallery: Record<string, string>;
  tools: Record<string, Schema>;
  kinds: Record<string, { takes: string[]; takesOne: string[]; options: Schema | null; endings: string[] }>;
  saving: Schema;
};

export type Wire = string | string[] | Record<string, string>;
/** A value as YAML, because JSON cannot tell the count 1 from the share 1.0. */
export type Setting = { yaml: string; items: string[] };
export type Point = [number, number];

/** An input, a node or an output of the graph. */
export type Part = {
  id: string;
  name: string;
  section: "inputs" | "nodes" | "outputs";
  position: Point | null;
  /** Stands for all that its result depends on. Null while it, or anything upstream, has a problem. */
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

export type View = { parts: Part[]; problems: string[]; unreadable?: boolean };
export type Edit = { op: "set" | "delete" | "rename"; path: string[]; value?: unknown; yaml?: string };
/** One end of a wire. An input's only port is "". */
export type End = { id: string; port: string };

export type PartStatus = {
  state: "done" | "cached" | "running" | "failed";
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
  progress: { label: string; share: number } | null;
  files: string[];
  /** By key. */
  parts: Record<string, PartStatus>;
};
