import { type FormEvent, useState } from "react";
import { get } from "../api";
import { type GraphFile, open } from "../document";
import { asGraphPath } from "../format";
import { show } from "../store";

/** It opens a graph that exists only after it has said so. */
export function NewGraph() {
  const [name, setName] = useState("graph.yaml");
  const [objection, setObjection] = useState<{ text: string; taken?: GraphFile }>();

  async function create(event: FormEvent) {
    event.preventDefault();
    const path = asGraphPath(name);
    if (/(^|\/)(\.ya?ml)?$/i.test(path))
      return setObjection({ text: "Give the graph a name, such as soil.yaml." });
    try {
      const file = await get<GraphFile>("graph", { path });
      if (file.saved === null && !file.drafts.length) return open(file.path);
      const form = file.saved === null ? ", as a draft" : "";
      setObjection({
        text: `${file.path} exists already${form}. Choose another name, or open it.`,
        taken: file,
      });
    } catch (error) {
      setObjection({ text: (error as Error).message });
    }
  }

  const taken = objection?.taken;
  return (
    <>
      <form onSubmit={create}>
        <input
          aria-label="File name"
          value={name}
          onChange={(event) => {
            setName(event.target.value);
            setObjection(undefined);
          }}
        />
        <button type="submit">New graph</button>
        <button type="button" onClick={() => show({ type: "open" })}>
          Open a file
        </button>
      </form>
      {objection && (
        <p className="problem objection" role="status">
          {objection.text}
          {taken && (
            <button type="button" onClick={() => open(taken.path)}>
              Open it
            </button>
          )}
        </p>
      )}
    </>
  );
}
