import { type KeyboardEvent, useState } from "react";
import { change } from "../document";
import { addOutput, addTool } from "../edits";
import { firstParagraph } from "../format";
import {
  ANY,
  fits,
  inputAt,
  layersAt,
  outputAt,
  outputsOf,
  sourceText,
  toolInputs,
  toolOutputs,
} from "../ports";
import { EXPORTING, LOADING, listTools, SAVING, type Searchable, searched } from "../search";
import { type Placement, show, state } from "../store";
import { Modal } from "./Modal";

type Entry = Searchable & { pick: () => unknown };

/** Each result that can be written to a file: those of the selected nodes, then the latest nodes' first. */
function savable({ at }: Placement): Entry[] {
  const { view, selection } = state();
  const parts = view.parts
    .toReversed()
    .toSorted((a, b) => +selection.includes(b.id) - +selection.includes(a.id));
  return parts.flatMap((part) =>
    outputsOf(part)
      .filter(({ name, kind }) => fits(kind, ANY) && !part.absent?.includes(name))
      .map(({ name, kind, help }) => ({
        title: sourceText({ id: part.id, port: name }),
        help: help || kind,
        keywords: [kind],
        pick: () => change(() => addOutput({ id: part.id, port: name }, at)),
      })),
  );
}

/** Everything; or for a dropped wire, each port that fits it. */
function entries(placement: Placement, kind?: string): Entry[] {
  const { from, to, at } = placement;
  const tools = listTools().flatMap((tool) => {
    const pick = (port?: string) => () => change(() => addTool(tool.title, placement, port));
    if (!kind) return [{ ...tool, pick: pick() }];
    const ports = from
      ? toolInputs(tool.title).filter((port) => fits(kind, port.kind, layersAt(from)))
      : toolOutputs(tool.title).filter((port) => fits(port.kind, kind));
    return ports.map((port) => ({
      title: `${tool.title} · ${port.name}`,
      help: `${firstParagraph(tool.help)}\n\n${port.help}`,
      keywords: tool.keywords,
      pick: pick(port.name),
    }));
  });
  const loading = { ...LOADING, pick: () => show({ type: "data", at, to }) };
  if (from)
    return kind && fits(kind, ANY)
      ? [{ ...SAVING, pick: () => change(() => addOutput(from, at)) }, ...tools]
      : tools;
  if (!kind)
    return [loading, ...tools, { ...EXPORTING, pick: () => show({ type: "quick", at, isOutput: true }) }];
  const isRead = Object.entries(state().registry.kinds).some(
    ([name, { options }]) => options && fits(name, kind),
  );
  return isRead ? [loading, ...tools] : tools;
}

export function QuickAdd(placement: Placement) {
  const { from, to, isOutput } = placement;
  const kind = from ? outputAt(from)?.kind : to && inputAt(to)?.kind;
  const [search, setSearch] = useState("");
  const [active, setActive] = useState(0);
  const found = searched(isOutput ? savable(placement) : entries(placement, kind), search);
  const title = kind ? `Tools that ${from ? "take" : "give"} a ${kind}` : "Add a tool";

  function pick(entry?: Entry) {
    if (!entry) return;
    show(null);
    setSearch("");
    setActive(0);
    entry.pick();
  }

  function pressed(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (step) setActive((active + step + found.length) % found.length);
    else pick(found[active]);
  }

  return (
    <Modal key={`${isOutput}`} title={isOutput ? "Save which result to a file?" : title} className="quick">
      <input
        data-first
        type="search"
        aria-label={isOutput ? "Find a result" : "Find a tool"}
        placeholder="Type to search"
        value={search}
        onKeyDown={pressed}
        onChange={(event) => {
          setSearch(event.target.value);
          setActive(0);
        }}
      />
      <div className="scroll">
        {found.map((entry, position) => (
          <button
            type="button"
            key={entry.title}
            className={`entry ${position === active ? "active" : ""}`}
            title={entry.help}
            ref={
              position === active ? (button) => void button?.scrollIntoView({ block: "nearest" }) : undefined
            }
            onClick={() => pick(entry)}
          >
            <code>{entry.title}</code>
            <small>{firstParagraph(entry.help)}</small>
          </button>
        ))}
        {!found.length && (
          <p className="quiet">
            {isOutput ? "There is no such result. Add the tool that makes it." : "No tool matches."}
          </p>
        )}
      </div>
    </Modal>
  );
}
