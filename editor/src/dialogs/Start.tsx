import { useState } from "react";
import { post } from "../api";
import { open } from "../document";
import { complain, useEditor } from "../store";
import { Drafts } from "./Drafts";
import { FromDataButton } from "./FromData";
import { Modal } from "./Modal";
import { NewGraph } from "./NewGraph";

export function Start() {
  const { gallery, project } = useEditor((now) => now.registry);
  const [busy, setBusy] = useState("");

  async function example(name: string) {
    setBusy(name);
    await post<{ path: string }>("gallery", { name }).then(({ path }) => open(path), complain);
    setBusy("");
  }

  return (
    <Modal title={`Project: ${project}`} className="start">
      <FromDataButton />
      <NewGraph />
      <Drafts />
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
