import { useEffect, useRef, useState } from "react";
import { address, post, useFetched } from "../api";
import type { FileFacts } from "../dialogs/DataFile";
import { setSetting } from "../edits";
import type { Offers } from "../forms/values";
import { changePart } from "../selection";
import { state, useEditor } from "../store";
import type { Part, Schema, Setting } from "../types";
import { Field, type Given } from "./Field";

const TEXT = { type: "string" };
const PATH = { ...TEXT, description: "The file, relative to the graph." };
const PATHS: Schema = {
  anyOf: [TEXT, { type: "array", items: TEXT }, { type: "object", additionalProperties: TEXT }],
  description: "The file or folder, relative to the graph; or several files.",
  "x-captions": ["layer", "file"],
};

function settingsSchema(part: Part): Schema {
  const { tools, kinds, saving } = state().registry;
  if (part.section === "nodes") return tools[part.tool ?? ""]?.properties?.settings ?? {};
  if (part.section === "outputs") return saving;
  if (!part.kind) return {};
  const path = { [part.kind]: part.kind === "stack" ? PATHS : PATH };
  return { properties: { ...path, ...kinds[part.kind]?.options?.properties }, required: [part.kind] };
}

const PAUSE_MS = 200;

/** They are asked for again when the graph, a file or a result has changed, but not amid quick edits. */
function useOffers(id: string, schema: Schema): Offers {
  const [offers, setOffers] = useState<Offers>({});
  const view = useEditor((now) => now.view);
  const wait = useRef(0);
  const takesOffers = JSON.stringify(schema).includes("x-offers");
  useEffect(() => {
    if (!takesOffers || view.unreadable) return;
    let isLatest = true;
    const ask = () =>
      post<Offers>("offers", { path: state().path, text: state().text, part: id }).then(
        (found) => isLatest && setOffers(found),
        () => {}, // Names can still be typed.
      );
    const timer = setTimeout(ask, wait.current);
    wait.current = PAUSE_MS;
    return () => {
      isLatest = false;
      clearTimeout(timer);
    };
  }, [id, takesOffers, view]);
  return offers;
}

function FileSummary({ part }: { part: Part }) {
  const graph = useEditor((now) => now.path) ?? "";
  const path = part.path?.startsWith("/") ? part.path : `${graph.replace(/[^/]*$/, "")}${part.path}`;
  const given = ["sheet", "separator", "encoding", "decimal"].map((name) => [
    name,
    part.settings[name]?.items[0],
  ]);
  const options = JSON.stringify({ x: null, y: null, ...Object.fromEntries(given) });
  const found = useFetched<FileFacts>(address("file", { path, graph, options })).data;
  return found && <p className="quiet facts">{found.facts || (found.sheets.length > 0 && found.problem)}</p>;
}

export function Settings({ part }: { part: Part }) {
  const schema = settingsSchema(part);
  const offers = useOffers(part.id, schema);
  const { properties = {}, required = [] } = schema;
  const chosenIn = (of: Part) => (name: string) => of.settings[name]?.items[0] ?? properties[name]?.default;
  const applies = (name: string, lookUp: (name: string) => unknown) =>
    Object.entries(properties[name]?.["x-only"] ?? {}).every(([key, values]) =>
      [values].flat().some((value) => lookUp(key) === value),
    );
  // Two methods may give the same name to different settings.
  const schemaOf = (name: string) =>
    Object.entries(properties[name]?.["x-variants"] ?? {})
      .map(([key, variants]) => variants[String(chosenIn(part)(key))])
      .find(Boolean) ?? properties[name];
  const hasItsInput = (name: string) =>
    [properties[name]?.["x-needs"]].every((port) => !port || port in part.wires);

  function commit(name: string, make: (now?: Setting) => Given) {
    return changePart(part, (now) => {
      // An input without its path would lose its kind too.
      const given = make(now.settings[name]) ?? (name === now.kind ? { value: "" } : undefined);
      // A setting of the method that is being left would be an error. Undo brings it back.
      const before = chosenIn(now);
      const after = (key: string) =>
        key === name ? (given?.value ?? properties[key]?.default) : before(key);
      const outdated = Object.keys(now.settings).filter(
        (each) => applies(each, before) && !applies(each, after),
      );
      return [...setSetting(now, name, given), ...outdated.flatMap((each) => setSetting(now, each))];
    });
  }

  const names = [...new Set([...required, ...Object.keys(properties), ...Object.keys(part.settings)])];
  const shown = names.filter(
    (name) =>
      (applies(name, chosenIn(part)) && hasItsInput(name) && !(name in part.wires)) || name in part.settings,
  );
  return (
    <section>
      {part.section === "inputs" && <FileSummary part={part} />}
      {shown.length > 0 && <h3>Settings</h3>}
      {shown.map((name) => (
        <Field
          key={name}
          name={name}
          schema={schemaOf(name) ?? {}}
          setting={part.settings[name]}
          isRequired={required.includes(name)}
          offers={offers}
          onChange={(make) => commit(name, make)}
        />
      ))}
    </section>
  );
}
