import { Handle, type Node, type NodeProps, Position, useUpdateNodeInternals } from "@xyflow/react";
import { Fragment, memo, useEffect, useRef } from "react";
import { duration } from "../format";
import { IconButton } from "../Icon";
import { colourOf, inputsOf, type Port } from "../ports";
import { look, run, stateOf, statusOf } from "../running";
import { useEditor } from "../store";
import type { Part } from "../types";
import { shownOutputs } from "./layout";

/** `wired` has the outputs that feed something, between spaces. `at` is where the graph puts it. */
export type FlowNode = Node<{ part: Part; wired: string; at: string }, "part">;

/** A handle's id must not be empty, and an input's port is. */
export const handleId = (port: string) => `:${port}`;

function Socket({ port, type }: { port: Port; type: "source" | "target" }) {
  return (
    <Handle
      id={handleId(port.name)}
      type={type}
      position={type === "source" ? Position.Right : Position.Left}
      style={{ color: colourOf(port.kind) }}
      data-kind={port.kind}
      title={`${port.kind}. ${port.help}`}
    />
  );
}

export function KindLabel({ port }: { port: Pick<Port, "name" | "kind"> }) {
  return port.kind === port.name ? null : <small style={{ color: colourOf(port.kind) }}>{port.kind}</small>;
}

/** A large title that does not fit its node wraps between its words. */
function breakable(name: string) {
  return [...name.split(/(?<=[_./])/).entries()].map(([at, word]) => (
    <Fragment key={at}>
      {word}
      <wbr />
    </Fragment>
  ));
}

function Badge({ part }: { part: Part }) {
  const state = useEditor((now) => stateOf(part, now));
  const seconds = useEditor((now) => statusOf(part, now)?.seconds);
  const share = useEditor((now) => (state === "running" ? now.status.progress?.share : undefined));
  const warns = useEditor((now) => statusOf(part, now)?.notes.some((note) => note.warning));
  const isReady = (state === "done" || state === "cached") && part.section === "nodes";
  return (
    <>
      <span
        className={`badge ${state} ${warns ? "warns" : ""}`}
        data-state={state}
        title={warns ? "It has a warning" : undefined}
      >
        {warns && "⚠ "}
        {state}
        {share !== undefined && ` ${Math.round(100 * share)}%`}
        {isReady && seconds !== undefined && ` · ${duration(seconds)}`}
      </span>
      {state === "running" && <progress value={share} />}
    </>
  );
}

export const PartNode = memo(function PartNode({ data: { part, wired } }: NodeProps<FlowNode>) {
  const failure = useEditor((now) => statusOf(part, now)?.message);
  const previewed = useEditor((now) => (now.preview?.id === part.id ? now.preview.port : null));
  const inputs = inputsOf(part);
  const outputs = shownOutputs(part, wired.split(" "));

  const handles = [...inputs, ...outputs].map((port) => port.name).join();
  const measured = useRef(handles);
  const measure = useUpdateNodeInternals();
  useEffect(() => {
    if (measured.current !== handles) measure(part.id);
    measured.current = handles;
  }, [handles, measure, part.id]);

  const caption = { inputs: `${part.kind} · ${part.path}`, nodes: part.tool, outputs: "output file" }[
    part.section
  ];
  return (
    <div className={`part ${part.section} ${part.problems.length || failure ? "wrong" : ""}`}>
      <header>
        <div>
          <strong title={part.name}>{breakable(part.name)}</strong>
          <code title={caption}>{caption}</code>
        </div>
        {part.section !== "inputs" && <Badge part={part} />}
        {part.section === "nodes" && (
          <IconButton
            icon="play"
            label={`Run to ${part.name}`}
            onClick={() => run({ id: part.id, port: "" })}
          />
        )}
        {part.section === "inputs" && (
          <IconButton
            icon="eye"
            label={`Preview ${part.name}`}
            onClick={() => look({ id: part.id, port: "" })}
          />
        )}
        {part.section === "inputs" && outputs.map((port) => <Socket key="" port={port} type="source" />)}
        {part.section === "outputs" && inputs.map((port) => <Socket key="" port={port} type="target" />)}
      </header>
      {part.section === "nodes" && (
        <div className="ports">
          <ul>
            {inputs.map((port) => (
              <li key={port.name} className={port.isRequired || port.name in part.wires ? "" : "optional"}>
                <Socket port={port} type="target" />
                {port.name} <KindLabel port={port} />
              </li>
            ))}
          </ul>
          <ul>
            {outputs.map((port) => (
              <li key={port.name}>
                <button
                  type="button"
                  className={`nodrag ${previewed === port.name ? "shown" : ""}`}
                  aria-label={`Preview ${part.name}.${port.name}`}
                  title={`Click to preview. ${port.help}`}
                  onClick={() => look({ id: part.id, port: port.name })}
                >
                  <KindLabel port={port} /> {port.name}
                </button>
                <Socket port={port} type="source" />
              </li>
            ))}
          </ul>
        </div>
      )}
      {part.note && <p className="note">{part.note}</p>}
      {[...new Set([...part.problems, ...(failure ? [failure] : [])])].map((problem) => (
        <p key={problem} className="problem" title={problem}>
          {problem}
        </p>
      ))}
    </div>
  );
});
