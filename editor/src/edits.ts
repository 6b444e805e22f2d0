/** What each action of the user's does to the graph file. */

import { positionOf } from "./canvas/layout";
import type { Change } from "./document";
import { toEdit } from "./forms/values";
import { inputAt, isNamed, outputAt, parseSource, sourceText, textsOf } from "./ports";
import { type Placement, partById, type Spot, state } from "./store";
import type { Edit, End, Part, Point, Wire } from "./types";

const set = (path: string[], value: unknown): Edit => ({ op: "set", path, value });
const drop = (path: string[]): Edit => ({ op: "delete", path });

/** Once one part has a position in the file, all get theirs. The others would be arranged anew without. */
export function place(positions: [id: string, at: Point][]): Edit[] {
  if (!positions.length) return [];
  const loose = state().view.parts.filter((part) => !part.position);
  const all = new Map([...loose.map((part): [string, Point] => [part.id, positionOf(part)]), ...positions]);
  return [...all].map(([id, at]) => set(["layout", id], at.map(Math.round)));
}

function freeName(wish: string, taken: (name: string) => boolean, ending = ""): string {
  const stem = wish.replace(/_\d{1,2}$/, "");
  let name = wish + ending;
  for (let count = 2; taken(name); count++) name = `${stem}_${count}${ending}`;
  return name;
}

function wirePath(part: Part, port: string): string[] {
  if (part.section !== "outputs") return ["nodes", part.name, "inputs", port];
  return ["outputs", part.name, ...(Object.keys(part.settings).length ? ["from"] : [])];
}

function setWire(part: Part, port: string, wire: Wire): Edit {
  if (textsOf(wire).length) return set(wirePath(part, port), wire);
  return part.section === "outputs" ? set(wirePath(part, port), null) : drop(wirePath(part, port));
}

/** The wire with each source replaced, or left out for null. */
function mapped(wire: Wire, replace: (text: string) => string | null): Wire {
  if (typeof wire === "string") return replace(wire) ?? [];
  if (Array.isArray(wire)) return wire.flatMap((text) => replace(text) ?? []);
  return Object.fromEntries(
    Object.entries(wire).flatMap(([key, text]) => (replace(text) ? [[key, replace(text) as string]] : [])),
  );
}

function rewired(parts: Part[], replace: (text: string, to: End) => string | null): Edit[] {
  return parts.flatMap((part) =>
    Object.entries(part.wires).flatMap(([port, wire]) => {
      const next = mapped(wire, (text) => replace(text, { id: part.id, port }));
      return JSON.stringify(next) === JSON.stringify(wire) ? [] : [setWire(part, port, next)];
    }),
  );
}

export function connect(text: string, to: End): Edit[] {
  const part = partById(to.id) as Part;
  const wire = part.wires[to.port] ?? [];
  if (!inputAt(to)?.takesMany) return [setWire(part, to.port, text)];
  if (textsOf(wire).includes(text)) return [];
  return [setWire(part, to.port, isNamed(wire) ? { ...wire, [text]: text } : [...textsOf(wire), text])];
}

/** Names one source of an input that takes several. Without any name, they are a plain list again. */
export function nameSource(part: Part, port: string, at: number, name: string): Edit[] {
  const wire = part.wires[port] ?? [];
  const texts = textsOf(wire);
  const names = (isNamed(wire) ? Object.keys(wire) : texts).with(at, name || (texts[at] as string));
  if (new Set(names).size < names.length) throw new Error(`The name "${name}" is taken. Choose another.`);
  const isPlain = !name && `${names}` === `${texts}`;
  return [
    setWire(
      part,
      port,
      isPlain ? texts : Object.fromEntries(names.map((each, i) => [each, texts[i] as string])),
    ),
  ];
}

/** Every wire into and out of these parts. */
export function unwire(ids: string[]): Edit[] {
  return rewired(state().view.parts, (text, to) =>
    ids.includes(to.id) || ids.includes(parseSource(text).id) ? null : text,
  );
}

export function remove(ids: string[], wires: { from: End; to: End }[] = []): Edit[] {
  const { parts } = state().view;
  const isCut = (from: End, to: End) =>
    ids.includes(from.id) ||
    wires.some((wire) => JSON.stringify([wire.from, wire.to]) === JSON.stringify([from, to]));
  const kept = parts.filter((part) => !ids.includes(part.id));
  const gone = parts.filter((part) => ids.includes(part.id));
  return [
    ...rewired(kept, (text, to) => (isCut(parseSource(text), to) ? null : text)),
    ...gone.flatMap((part) => [drop([part.section, part.name]), drop(["layout", part.id])]),
  ];
}

export function rename(part: Part, name: string): Edit[] {
  const id = part.section === "outputs" ? `/${name}` : name;
  if (id === part.id) return [];
  if (!name || partById(id))
    throw new Error(`The name "${name}" is ${name ? "taken" : "empty"}. Choose another.`);
  if (part.section !== "outputs" && name.includes(".")) throw new Error("A name has no dot. Choose another.");
  return [
    ...rewired(state().view.parts, (text) =>
      parseSource(text).id === part.id ? name + text.slice(part.name.length) : text,
    ),
    { op: "rename", path: [part.section, part.name], value: name },
    { op: "rename", path: ["layout", part.id], value: id },
  ];
}

function settingPath(part: Pick<Part, "section" | "name">, name: string): string[] {
  return [part.section, part.name, ...(part.section === "nodes" ? ["settings"] : []), name];
}

/** A value, as JSON or as typed; nothing puts the default back. */
export function setSetting(part: Part, name: string, given?: Pick<Edit, "value" | "yaml">): Edit[] {
  const source =
    part.section === "outputs" ? [set(["outputs", part.name, "from"], part.wires.from ?? null)] : [];
  return [
    ...source,
    given ? { op: "set", path: settingPath(part, name), ...given } : drop(settingPath(part, name)),
  ];
}

export function setNote(part: Part, note: string): Edit[] {
  return [note ? set(["nodes", part.name, "note"], note) : drop(["nodes", part.name, "note"])];
}

/** `port` is the new node's end of the wire that was dropped. */
export function addTool(tool: string, { at, from, to }: Placement, port = ""): Change {
  const name = freeName(tool.split(".").at(-1) as string, (each) => !!partById(each));
  const edits = [set(["nodes", name, "tool"], tool), ...place([[name, at(tool)]])];
  if (from) edits.push(set(["nodes", name, "inputs", port], sourceText(from)));
  if (to) edits.push(...connect(sourceText({ id: name, port }, tool), to));
  return { edits, select: [name] };
}

export function addInput(wish: string, entry: object, { at, to }: Placement): Change {
  const name = freeName(wish.replace(/[^\p{L}\p{N}]+/gu, "_"), (each) => !!partById(each));
  return {
    edits: [set(["inputs", name], entry), ...place([[name, at()]]), ...(to ? connect(name, to) : [])],
    select: [name],
  };
}

export function addOutput(from: End, at: Spot): Change {
  const ending = state().registry.kinds[outputAt(from)?.kind ?? ""]?.endings[0];
  const file = freeName(sourceText(from).replace(".", "_"), (each) => !!partById(`/${each}`), ending);
  return {
    edits: [set(["outputs", file], sourceText(from)), ...place([[`/${file}`, at()]])],
    select: [`/${file}`],
  };
}

/** Copies stay wired to each other, and to whatever else is in this graph. */
export function paste(parts: Part[], [right, down]: Point): Change {
  const ids = new Map<string, string>();
  const isTaken = (id: string) => !!partById(id) || [...ids.values()].includes(id);
  for (const { id, section } of parts) {
    const ending = section === "outputs" ? (id.match(/\.\w+$/)?.[0] ?? "") : "";
    ids.set(id, freeName(id.slice(0, id.length - ending.length), isTaken, ending));
  }
  const moved = (text: string) => {
    const old = ids.has(text) ? text : (text.split(".")[0] as string);
    return ids.has(old) ? ids.get(old) + text.slice(old.length) : partById(old) ? text : null;
  };
  const edits = parts.flatMap((original): Edit[] => {
    const id = ids.get(original.id) as string;
    const part = { ...original, id, name: original.section === "outputs" ? id.slice(1) : id };
    return [
      ...(part.section === "nodes"
        ? [set(["nodes", id, "tool"], part.tool), ...setNote(part, part.note ?? "")]
        : []),
      ...(part.section === "outputs" ? [setWire(part, "from", [])] : []),
      ...Object.entries(part.wires).map(([port, wire]) => setWire(part, port, mapped(wire, moved))),
      ...Object.entries(part.settings).map(
        ([name, { value }]): Edit => ({ op: "set", path: settingPath(part, name), ...toEdit(value) }),
      ),
    ];
  });
  const positions = parts.map((part): [string, Point] => {
    const [x, y] = positionOf(part);
    return [ids.get(part.id) as string, [x + right, y + down]];
  });
  return { edits: [...edits, ...place(positions)], select: [...ids.values()] };
}
