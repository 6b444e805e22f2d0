import type { Refusal } from "../api";
import { run } from "../running";
import { useEditor } from "../store";
import type { End } from "../types";
import type { ValueQuery } from "./values";

/** Stands in for an output that cannot be shown yet. */
export function Waiting({ end, value, error }: { end: End; value: ValueQuery | null; error?: Refusal }) {
  const isRunning = useEditor((now) => now.status.state === "running");
  return (
    <div className="waiting">
      {!value ? (
        <p className="quiet">This node, or one that feeds it, has a problem.</p>
      ) : !error || isRunning ? (
        <progress />
      ) : (
        <>
          <p className={error.status === 404 ? "quiet" : "problem"}>
            {error.status === 404 ? "This output is stale." : error.message}
          </p>
          <button type="button" className="primary" onClick={() => run(end)}>
            Run to here
          </button>
        </>
      )}
    </div>
  );
}
