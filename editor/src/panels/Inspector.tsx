import { useRef } from "react";
import { useShallow } from "zustand/react/shallow";
import { KindLabel } from "../canvas/PartNode";
import { selectionActions, useCommands } from "../commands";
import { addOutput, rename } from "../edits";
import { TextBox } from "../forms/TextBox";
import { IconButton } from "../Icon";
import { ANY, fits, outputsOf } from "../ports";
import { look, statusOf } from "../running";
import { changePart, latestId } from "../selection";
import { state, useEditor } from "../store";
import type { Part } from "../types";
import { NoteBox } from "./NoteBox";
import { Settings } from "./Settings";
import { Wiring } from "./Wiring";

function Actions() {
  return (
    <div className="actions">
      {selectionActions(useCommands()).map(({ label, keys, act }) => (
        <button type="button" key={label} title={keys} onClick={() => act()}>
          {label}
        </button>
      ))}
    </div>
  );
}

function Outputs({ part }: { part: Part }) {
  const { freeSpot } = useCommands();
  return outputsOf(part)
    .filter(({ name }) => !part.absent?.includes(name))
    .map(({ name, kind, help }) => (
      <div className="output" key={name} title={help}>
        <span>
          {name} <KindLabel port={{ name, kind }} />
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
          onClick={() => changePart(part, ({ id }) => addOutput({ id, port: name }, freeSpot(0.9)))}
        />
      </div>
    ));
}

function Notes({ part, warnings }: { part: Part; warnings: boolean }) {
  const texts = useEditor(
    useShallow((now) =>
      (statusOf(part, now)?.notes ?? []).flatMap((note) => (note.warning === warnings ? note.text : [])),
    ),
  );
  return (
    texts.length > 0 && (
      <>
        {!warnings && <h3>From its last run</h3>}
        <ul className="notes">
          {[...new Set(texts)].map((text) => (
            <li key={text} className={warnings ? "warning" : ""}>
              {warnings && "⚠ "}
              {text}
            </li>
          ))}
        </ul>
      </>
    )
  );
}

function Details({ part }: { part: Part }) {
  const failure = useEditor((now) => statusOf(part, now)?.message);
  const help = state().registry.tools[part.tool ?? ""]?.description;
  return (
    <>
      <header>
        <TextBox
          label="Name"
          value={part.name}
          onCommit={(name) => changePart(part, (now) => rename(now, name))}
        />
        <code>{part.tool ?? part.kind ?? "written under results/"}</code>
        {help && <p className="quiet">{help}</p>}
      </header>
      <Actions />
      <Notes part={part} warnings />
      <Settings part={part} />
      <Wiring part={part} />
      {part.section !== "outputs" && <h3>Outputs</h3>}
      <Outputs part={part} />
      <Notes part={part} warnings={false} />
      {part.section === "nodes" && (
        <>
          <h3>Note</h3>
          <NoteBox part={part} />
        </>
      )}
      {/* They come and go as the form is filled in, so they lie where they move no field. */}
      <footer>
        {[...new Set([...part.problems, ...(failure ? [failure] : [])])].map((problem) => (
          <p key={problem} className="problem">
            {problem}
          </p>
        ))}
      </footer>
    </>
  );
}

/** A key that stays while a part is renamed, so that its form keeps the focus and what is being typed. */
function useFormKey(id = "") {
  const last = useRef({ id, key: 0 });
  const isSame = latestId(last.current.id) === id;
  last.current = { id, key: last.current.key + Number(!isSame) };
  return last.current.key;
}

export function Inspector() {
  const { paste } = useCommands();
  const selection = useEditor((now) => now.selection);
  const chosen = useEditor((now) => now.view.parts).filter((part) => selection.includes(part.id));
  const key = useFormKey(chosen[0]?.id);
  return (
    <aside className="inspector scroll" aria-label="Inspector">
      {chosen.length === 1 && chosen[0] ? (
        <Details key={key} part={chosen[0]} />
      ) : (
        <div className="quiet hints">
          <p>
            <strong>
              {chosen.length ? `${chosen.length} parts are selected` : "Select a node to see its settings."}
            </strong>
          </p>
          {chosen.length ? (
            <Actions />
          ) : (
            <div className="actions">
              <button type="button" title="Ctrl+V" onClick={() => paste()}>
                Paste
              </button>
            </div>
          )}
          <p>Drop a wire on the canvas for the tools that fit it.</p>
          <p>Click an output's name to preview it, then a cell of the map to see how far you can trust it.</p>
          <p>Shift-drag selects several nodes. A double click adds a tool, and a right click opens a menu.</p>
        </div>
      )}
    </aside>
  );
}
