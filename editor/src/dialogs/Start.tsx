import { useState } from "react";
import { post } from "../api";
import { open } from "../document";
import { complain, show, useEditor } from "../store";
import { Modal } from "./Modal";

export function Start() {
  const { gallery, project } = useEditor((now) => now.registry);
  const [name, setName] = useState("graph.yaml");
  const [busy, setBusy] = useState("");

  async function example(name: string) {
    setBusy(name);
    await post<{ path: string }>("gallery", { name }).then(({ path }) => open(path), complain);
    setBusy("");
  }

  return (
    <Modal title={`Project: ${project}`} className="start">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          open(/\.ya?ml$/i.test(name) ? name : `${name}.yaml`);
        }}
      >
        <input aria-label="File name" value={name} onChange={(event) => setName(event.target.value)} />
        <button type="submit" className="primary" data-first>
          New graph
        </button>
        <button type="button" onClick={() => show({ type: "open" })}>
          Open a file
        </button>
      </form>
      <h3>Or start from an example</h3>
      <div className="gallery">
        {Object.entries(gallery).map(([each, summary]) => (
          <button type="button" key={each} disabled={!!busy} onClick={() => example(each)}>
            <strong>{each}</strong>
            {busy === each ? <progress /> : <small>{summary}</small>}
          </button>
        ))}
      </div>
    </Modal>
  );
}
