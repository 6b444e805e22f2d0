import { SHORTCUTS } from "../commands";
import { discard, save } from "../document";
import { state, useEditor } from "../store";
import { AddData, OpenGraph } from "./Files";
import { FromData } from "./FromData";
import { Modal } from "./Modal";
import { QuickAdd } from "./QuickAdd";
import { Source } from "./Source";
import { Start } from "./Start";

function Conflict() {
  const path = state().path ?? "";
  return (
    <Modal title="The file has changed on disk">
      <p>
        Something else changed {path} after you opened it. If you load that version, Undo brings yours back.
      </p>
      <footer>
        <button type="button" onClick={discard}>
          Load the file
        </button>
        <button type="button" className="danger" onClick={() => save({ overwrite: true })}>
          Overwrite it
        </button>
      </footer>
    </Modal>
  );
}

const BUILT_IN = [
  ["Tab, Enter", "Go to a node, and select it"],
  ["Arrows", "Move the selected nodes"],
  ["Delete", "Remove the selected nodes and wires"],
];

function Keys() {
  return (
    <Modal title="Keyboard">
      <dl className="keys">
        {[...BUILT_IN, ...SHORTCUTS].map(([keys, action]) => (
          <div key={keys}>
            <dt>
              <kbd>{keys}</kbd>
            </dt>
            <dd>{action}</dd>
          </div>
        ))}
      </dl>
    </Modal>
  );
}

export function Dialogs() {
  const dialog = useEditor((now) => now.dialog);
  if (!dialog) return null;
  if (dialog.type === "quick") return <QuickAdd {...dialog} />;
  if (dialog.type === "data") return <AddData {...dialog} />;
  if (dialog.type === "fromData") return <FromData />;
  const Shown = { start: Start, open: OpenGraph, text: Source, conflict: Conflict, keys: Keys }[dialog.type];
  return <Shown />;
}
