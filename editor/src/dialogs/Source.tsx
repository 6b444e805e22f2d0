import { useState } from "react";
import { post } from "../api";
import { current, inTurn } from "../document";
import { show, state, useEditor } from "../store";
import { Modal } from "./Modal";
import { YamlText } from "./YamlText";

/** The graph as YAML, which can be edited, and as a Python script. */
export function Source() {
  const isSaved = useEditor((now) => now.text === now.saved);
  const [python, setPython] = useState<{ script?: string; problem?: string } | null>(null);
  // No module has a hyphen in its name. As random.py, the script would stand in for that library.
  const file = `run-${(state().path?.split("/").at(-1) ?? "").replace(/\.\w+$/, ".py")}`;

  function showPython() {
    inTurn(() =>
      post<{ script: string }>("script", current()).then(setPython, (error) =>
        setPython({ problem: error.message }),
      ),
    );
  }

  return (
    <Modal title="The graph as text" className="source">
      <nav className="tabs">
        <button type="button" aria-pressed={!python} onClick={() => setPython(null)}>
          YAML
        </button>
        <button type="button" aria-pressed={!!python} onClick={showPython}>
          Python
        </button>
      </nav>
      {python ? (
        <textarea
          aria-label="Python script"
          readOnly
          wrap="off"
          value={python.script ?? `Mend the graph first:\n\n${python.problem}`}
        />
      ) : (
        <YamlText />
      )}
      <footer>
        <span className="quiet">
          {python
            ? "Keep the script in the graph's folder. It writes the same files."
            : `Changes here go into the graph as you type. ${isSaved ? "It is saved." : "Ctrl+S saves it."}`}
        </span>
        {python?.script && (
          <a
            className="button"
            download={file}
            href={`data:text/x-python,${encodeURIComponent(python.script)}`}
          >
            Download {file}
          </a>
        )}
        <button type="button" className="primary" onClick={() => show(null)}>
          Done
        </button>
      </footer>
    </Modal>
  );
}
