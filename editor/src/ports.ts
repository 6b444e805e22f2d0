/** Which ports a part has, and which may be wired together. */

import { partById, state } from "./store";
import type { End, Part, Schema, Wire } from "./types";

export type Port = { name: string; kind: string; help: string; isRequired: boolean; takesMany: boolean };

/** Of a port that takes any value that can be saved. */
export const ANY = "file";
const UNKNOWN = "unknown";

function port(name: string, kind: string, more: Partial<Port> = {}): Port {
  return { name, kind, help: "", isRequired: false, takesMany: false, ...more };
}

function described(ports: Record<string, Schema> = {}, required: string[] = []): Port[] {
  return Object.entries(ports).map(([name, schema]) =>
    port(name, schema["x-kind"] ?? UNKNOWN, {
      help: schema.description,
      isRequired: required.includes(name),
      takesMany: !!schema.anyOf,
    }),
  );
}

export function toolInputs(tool: string): Port[] {
  const inputs = state().registry.tools[tool]?.properties?.inputs;
  return described(inputs?.properties, inputs?.required);
}

export function toolOutputs(tool: string): Port[] {
  return described(state().registry.tools[tool]?.["x-outputs"]);
}

/** With any that the file wires but no installed tool declares. */
export function inputsOf(part: Part): Port[] {
  if (part.section === "outputs") return [port("from", ANY, { isRequired: true })];
  const declared = toolInputs(part.tool ?? "");
  const others = Object.keys(part.wires).filter((name) => !declared.some((each) => each.name === name));
  return [...declared, ...others.map((name) => port(name, UNKNOWN))];
}

export function outputsOf(part: Part): Port[] {
  if (part.section === "inputs") return [port("", part.kind ?? UNKNOWN)];
  if (part.section === "outputs" || part.tool === undefined) return [];
  if (part.tool in state().registry.tools) return toolOutputs(part.tool);
  const used = state().view.parts.flatMap((other) =>
    Object.keys(other.wires).flatMap((name) => sourcesOf(other, name)),
  );
  return [...new Set(used.filter((end) => end.id === part.id).map((end) => end.port))].map((name) =>
    port(name, UNKNOWN),
  );
}

export function isNamed(wire: Wire | undefined): wire is Record<string, string> {
  return typeof wire === "object" && !Array.isArray(wire);
}

export function textsOf(wire: Wire | undefined): string[] {
  return typeof wire === "string" ? [wire] : Object.values(wire ?? []);
}

export function parseSource(text: string): End {
  if (partById(text)?.section === "inputs") return { id: text, port: "" };
  const [id = "", output] = text.split(".");
  return { id, port: output ?? toolOutputs(partById(id)?.tool ?? "")[0]?.name ?? "" };
}

export function sourceText({ id, port }: End, tool = partById(id)?.tool): string {
  return port && toolOutputs(tool ?? "").length !== 1 ? `${id}.${port}` : id;
}

export function sourcesOf(part: Part, name: string): End[] {
  return textsOf(part.wires[name]).map(parseSource);
}

function find(end: End, portsOf: (part: Part) => Port[]) {
  const part = partById(end.id);
  return part && portsOf(part).find((each) => each.name === end.port);
}

export const outputAt = (end: End) => find(end, outputsOf);
export const inputAt = (end: End) => find(end, inputsOf);

/** `layers` is how many the given value has, if that is known. */
export function fits(given: string, wanted: string, layers?: number): boolean {
  const { kinds } = state().registry;
  if (given === UNKNOWN || wanted === UNKNOWN) return true;
  if (layers === 1 && kinds[wanted]?.takesOne.includes(given)) return true;
  return wanted === ANY ? !!kinds[given]?.endings.length : !!kinds[wanted]?.takes.includes(given);
}

export const layersAt = ({ id, port }: End) => partById(id)?.names[port]?.length;

/** The part and all that feeds it. */
export function upstream(id: string): Set<string> {
  const found = new Set([id]);
  for (const each of found) {
    const part = partById(each);
    for (const name of Object.keys(part?.wires ?? {}))
      for (const end of sourcesOf(part as Part, name)) found.add(end.id);
  }
  return found;
}

/** Why the two cannot be wired, or null. */
export function refusal(from: End, to: End): string | null {
  const given = outputAt(from)?.kind;
  const wanted = inputAt(to)?.kind;
  if (!given || !wanted) return "A wire runs from an output to an input.";
  if (!fits(given, wanted, layersAt(from))) {
    const need = wanted === ANY ? `A ${given} cannot be saved` : `"${to.port}" needs a ${wanted}`;
    return `${need}, but "${sourceText(from)}" is a ${given}.`;
  }
  return upstream(from.id).has(to.id)
    ? `That would make a cycle: "${to.id}" already feeds "${from.id}".`
    : null;
}

const COLOURS: Record<string, string> = {
  map: "#2e9e6b",
  stack: "#0e9bb3",
  table: "#d98e04",
  model: "#8b5cf6",
  cv: "#e0588f",
  rule: "#d9622b",
  domain: "#4f7df0",
  folder: "#8a8f3c",
  figure: "#b0569e",
  [ANY]: "#8a94a0",
  [UNKNOWN]: "#8a94a0",
};

/** A plug-in's kind gets a colour from its name. */
export function colourOf(kind: string): string {
  return (
    COLOURS[kind] ??
    `hsl(${[...kind].reduce((hue, letter) => hue * 31 + letter.charCodeAt(0), 0) % 360} 55% 50%)`
  );
}
