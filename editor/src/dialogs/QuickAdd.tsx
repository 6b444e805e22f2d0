import { type KeyboardEvent, useState } from "react";
import { change } from "../document";
import { addOutput, addTool } from "../edits";
import { firstParagraph } from "../format";
import { searched } from "../panels/Palette";
import { ANY, fits, inputAt, layersAt, outputAt, toolInputs, toolOutputs } from "../ports";
import { type Placement, show, state } from "../store";
import { Modal } from "./Modal";

type Entry = { title: string; help: string; pick: () => unknown };

/** Everything; or for a dropped wire, each port that fits it. */
function entries(placement: Placement, kind?: string): Entry[] {
  const { from, to, at } = placement;
  const { tools, kinds } = state().registry;
  const found: Entry[] = Object.entries(tools).flatMap(([tool, { description = "" }]) => {
    const entry = (title: string, help: string, port?: string) => ({
      title,
      help,
      pick: () => change(() => addTool(tool, placement, port)),
    });
    if (!kind) return [entry(tool, description)];
    const ports = from
      ? toolInputs(tool).filter((port) => fits(kind, port.kind, layersAt(from)))
      : toolOutputs(tool).filter((port) => fits(port.kind, kind));
    return ports.map((port) =>
      entry(`${tool} · ${port.name}`, `${firstParagraph(description)}\n\n${port.help}`, port.name),
    );
  });
  if (from && kind && fits(kind, ANY)) {
    found.unshift({
      title: "Save to a file",
      help: "An output, written when all is run.",
      pick: () => change(() => addOutput(from, at)),
    });
  }
  if (!from && Object.entries(kinds).some(([name, { options }]) => options && (!kind || fits(name, kind)))) {
    found.unshift({
      title: "Data from a file",
      help: "A raster, a table, a model or a rule.",
      pick: () => show({ type: "data", at, to }),
    });
  }
  return found;
}

export function QuickAdd(placement: Placement) {
  const { from, to } = placement;
  const kind = from ? outputAt(from)?.kind : to && inputAt(to)?.kind;
  const [search, setSearch] = useState("");
  const [active, setActive] = useState(0);
  const found = searched(entries(placement, kind), search);

  function pick(entry?: Entry) {
    show(null);
    entry?.pick();
  }

  function pressed(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (step) setActive((active + step + found.length) % found.length);
    else pick(found[active]);
  }

  return (
    <Modal title={kind ? `Tools that ${from ? "take" : "give"} a ${kind}` : "Add a tool"} className="quick">
      <input
        data-first
        type="search"
        aria-label="Find a tool"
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
        {!found.length && <p className="quiet">No tool matches.</p>}
      </div>
    </Modal>
  );
}
