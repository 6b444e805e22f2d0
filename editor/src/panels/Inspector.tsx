import { useShallow } from "zustand/react/shallow";
import { address, useFetched } from "../api";
import { useCommands } from "../commands";
import type { FileFacts } from "../dialogs/DataFile";
import { change } from "../document";
import { addOutput, connect, remove, rename, setSetting } from "../edits";
import { TextBox } from "../forms/TextBox";
import { IconButton } from "../Icon";
import {
  ANY,
  colourOf,
  fits,
  inputsOf,
  outputsOf,
  type Port,
  sourcesOf,
  sourceText,
  textsOf,
} from "../ports";
import { look, statusOf } from "../running";
import { partById, state, useEditor } from "../store";
import type { Part, Schema } from "../types";
import { Field, type Given } from "./Field";
import { NoteBox } from "./NoteBox";

function settingsSchema(part: Part): Schema {
  const { tools, kinds, saving } = state().registry;
  if (part.section === "nodes") return tools[part.tool ?? ""]?.properties?.settings ?? {};
  const path = { [part.kind ?? ""]: { type: "string", description: "The file, relative to the graph." } };
  return part.section === "outputs"
    ? saving
    : { properties: { ...path, ...kinds[part.kind ?? ""]?.options?.properties } };
}

function Settings({ part }: { part: Part }) {
  const graph = useEditor((now) => now.path) ?? "";
  const file = part.path?.startsWith("/") ? part.path : `${graph.replace(/[^/]*$/, "")}${part.path}`;
  const facts = useFetched<FileFacts>(
    part.section === "inputs" ? address("file", { path: file, graph }) : null,
  ).data;
  const wired = Object.keys(part.wires).flatMap((port) => sourcesOf(part, port));
  const choices = facts?.names ?? [
    ...new Set(wired.flatMap(({ id, port }) => partById(id)?.names[port] ?? [])),
  ];
  const { properties = {}, required = [] } = settingsSchema(part);
  const chosenFor = (name: string) => part.settings[name]?.items[0] ?? properties[name]?.default;
  const applies = (name: string, lookUp = chosenFor) =>
    Object.entries(properties[name]?.["x-only"] ?? {}).every(([key, value]) => lookUp(key) === value);

  const hasItsInput = (name: string) =>
    [properties[name]?.["x-needs"]].every((port) => !port || port in part.wires);

  function commit(name: string, given: Given) {
    // A setting of the method that is being left would be an error. Undo brings it back.
    const after = (key: string) =>
      key === name ? (given?.value ?? properties[key]?.default) : chosenFor(key);
    const outdated = Object.keys(part.settings).filter((each) => applies(each) && !applies(each, after));
    change(() => [...setSetting(part, name, given), ...outdated.flatMap((each) => setSetting(part, each))]);
  }

  const names = [...new Set([...required, ...Object.keys(properties), ...Object.keys(part.settings)])];
  const shown = names.filter(
    (name) => (applies(name) && hasItsInput(name) && !(name in part.wires)) || name in part.settings,
  );
  return (
    <section>
      {facts && <p className="quiet">{facts.facts}</p>}
      {shown.length > 0 && <h3>Settings</h3>}
      {shown.map((name) => (
        <Field
          key={name}
          name={name}
          schema={
            name === part.kind && part.path !== part.settings[name]?.items[0] ? {} : (properties[name] ?? {})
          }
          setting={part.settings[name]}
          isRequired={required.includes(name)}
          choices={name === part.kind ? [] : choices}
          onChange={(given) => commit(name, given)}
        />
      ))}
    </section>
  );
}

/** Wiring without a mouse. */
function WireChoice({ part, port }: { part: Part; port: Port }) {
  const to = { id: part.id, port: port.name };
  const offered = state().view.parts.flatMap((other) =>
    outputsOf(other)
      .filter(
        (output) =>
          other !== part &&
          fits(output.kind, port.kind, other.names[output.name]?.length) &&
          !other.absent?.includes(output.name),
      )
      .map((output) => sourceText({ id: other.id, port: output.name })),
  );
  const wired = textsOf(part.wires[port.name]).join(", ");
  const cut = () =>
    remove(
      [],
      sourcesOf(part, port.name).map((from) => ({ from, to })),
    );
  return (
    <label className="field" title={port.help}>
      <span>{port.name}</span>
      <select
        value={wired}
        onChange={({ target: { value } }) => change(() => (value ? connect(value, to) : cut()))}
      >
        <option value="">(none)</option>
        {[...new Set([wired, ...offered])].filter(Boolean).map((text) => (
          <option key={text}>{text}</option>
        ))}
      </select>
    </label>
  );
}

function Outputs({ part }: { part: Part }) {
  const { freeSpot } = useCommands();
  return outputsOf(part)
    .filter(({ name }) => !part.absent?.includes(name))
    .map(({ name, kind, help }) => (
      <div className="output" key={name} title={help}>
        <span>
          {name} <small style={{ color: colourOf(kind) }}>{kind}</small>
        </span>
        <IconButton
          icon="eye"
          label={`Show ${name || kind}`}
          onClick={() => look({ id: part.id, port: name })}
        />
        <IconButton
          icon="save"
          label={`Write ${name || kind} to a file`}
          disabled={!fits(kind, ANY)}
          onClick={() => change(() => addOutput({ id: part.id, port: name }, freeSpot(0.7)))}
        />
      </div>
    ));
}

function Details({ part }: { part: Part }) {
  const status = useEditor(
    useShallow((now) =>
      (statusOf(part, now)?.notes ?? []).map((note) => `${note.warning ? "⚠ " : ""}${note.text}`),
    ),
  );
  const failure = useEditor((now) => statusOf(part, now)?.message);
  const help = state().registry.tools[part.tool ?? ""]?.description;
  return (
    <>
      <header>
        <TextBox label="Name" value={part.name} onCommit={(name) => change(() => rename(part, name))} />
        <code>{part.tool ?? part.kind ?? "written under results/"}</code>
        {help && <p className="quiet">{help}</p>}
      </header>
      {[...new Set([...part.problems, ...(failure ? [failure] : [])])].map((problem) => (
        <p key={problem} className="problem">
          {problem}
        </p>
      ))}
      {status.length > 0 && (
        <ul className="notes">
          {[...new Set(status)].map((text) => (
            <li key={text} className={text.startsWith("⚠") ? "warning" : ""}>
              {text}
            </li>
          ))}
        </ul>
      )}
      <Settings part={part} />
      {inputsOf(part).length > 0 && <h3>Inputs</h3>}
      {inputsOf(part).map((port) => (
        <WireChoice key={port.name} part={part} port={port} />
      ))}
      {part.section !== "outputs" && <h3>Outputs</h3>}
      <Outputs part={part} />
      {part.section === "nodes" && (
        <>
          <h3>Note</h3>
          <NoteBox part={part} />
        </>
      )}
    </>
  );
}

export function Inspector() {
  const selection = useEditor((now) => now.selection);
  const chosen = useEditor((now) => now.view.parts).filter((part) => selection.includes(part.id));
  return (
    <aside className="inspector scroll" aria-label="Inspector">
      {chosen.length === 1 && chosen[0] ? (
        <Details key={chosen[0].id} part={chosen[0]} />
      ) : (
        <div className="quiet hints">
          <p>
            <strong>
              {chosen.length ? `${chosen.length} parts are selected` : "Select a node to see its settings."}
            </strong>
          </p>
          <p>Drop a wire on the canvas for the tools that fit it.</p>
          <p>Click an output's name to preview it, then a cell of the map to see how far you can trust it.</p>
          <p>Shift-drag selects several nodes. A double click adds a tool.</p>
        </div>
      )}
    </aside>
  );
}
