import { useCommands } from "../commands";
import { discard, redo, save, undo } from "../document";
import { counted, duration } from "../format";
import { Icon, IconButton } from "../Icon";
import { cancel, run } from "../running";
import { show, update, useEditor } from "../store";
import type { Status } from "../types";
import { countWarnings } from "./Summary";

function describe({ state, progress, seconds, files, isCancelling }: Status): string {
  if (isCancelling) return "Stopping";
  if (state === "running") return `${progress?.label ?? "Running"} · ${duration(seconds)}`;
  if (state === "done")
    return `${files.length ? `Wrote ${counted(files.length, "file")}` : "Done"} in ${duration(seconds)}`;
  return { idle: "", failed: "The run failed", cancelled: "Cancelled" }[state];
}

function RunState() {
  const status = useEditor((now) => now.status);
  const problems = useEditor(({ view }) =>
    view.parts.reduce((sum, part) => sum + part.problems.length, view.problems.length),
  );
  const isRunning = status.state === "running";
  const text = describe(status);
  const warnings = countWarnings(status.summary);
  return (
    <output>
      {problems > 0 && !isRunning && <span className="bad">{counted(problems, "problem")}</span>}
      {text && (
        <span className={`state ${status.state === "failed" ? "bad" : ""}`} title={text}>
          {text}
        </span>
      )}
      {isRunning && <progress value={status.progress?.share} />}
      {!isRunning && (status.summary || status.state === "failed") && (
        <button
          type="button"
          className={`bare ${warnings ? "warning" : ""}`}
          title="The summary of the last run"
          onClick={() => update((now) => ({ isSummaryShown: !now.isSummaryShown }))}
        >
          {warnings ? `⚠ ${counted(warnings, "warning")}` : "Summary"}
        </button>
      )}
    </output>
  );
}

export function Toolbar() {
  const commands = useCommands();
  const path = useEditor((now) => now.path);
  const isDirty = useEditor((now) => now.isEdited || (now.path !== null && now.saved === null));
  const isEdited = useEditor((now) => now.isEdited);
  const canUndo = useEditor((now) => now.past.length > 0);
  const canRedo = useEditor((now) => now.future.length > 0);
  const isRunning = useEditor((now) => now.status.state === "running");
  const theme = useEditor((now) => now.theme);
  return (
    <header className="toolbar">
      <span className="brand">toolbox</span>
      <button type="button" onClick={() => show({ type: "start" })}>
        Open
      </button>
      <button type="button" onClick={() => save()} disabled={!isDirty}>
        Save
      </button>
      <button
        type="button"
        title="Go back to the file. Undo brings the edits back."
        onClick={discard}
        disabled={!isEdited}
      >
        Discard
      </button>
      <span className="file" title={path ?? ""}>
        {path}
        {path && isDirty && <em> · not saved</em>}
      </span>
      <IconButton icon="undo" label="Undo" onClick={undo} disabled={!canUndo} />
      <IconButton icon="redo" label="Redo" onClick={redo} disabled={!canRedo} />
      <button type="button" className="bare" onClick={commands.arrange} disabled={!path}>
        Arrange
      </button>
      <button type="button" className="bare" onClick={() => show({ type: "text" })} disabled={!path}>
        YAML and Python
      </button>
      <RunState />
      {isRunning && (
        <button type="button" className="danger" onClick={cancel}>
          <Icon icon="stop" /> Cancel
        </button>
      )}
      {/* Cancel is a button of its own, and the second half of a double click starts nothing. */}
      <button
        type="button"
        className="primary"
        disabled={!path || isRunning}
        onClick={({ detail }) => detail < 2 && run()}
      >
        <Icon icon="play" /> Run all
      </button>
      <IconButton icon="keys" label="Keyboard" onClick={() => show({ type: "keys" })} />
      <IconButton
        icon="theme"
        label="Light or dark"
        onClick={() => update({ theme: theme === "dark" ? "light" : "dark" })}
      />
    </header>
  );
}
