import { useCommands } from "../commands";
import { redo, save, undo } from "../document";
import { duration } from "../format";
import { Icon, IconButton } from "../Icon";
import { cancel, run } from "../running";
import { show, update, useEditor } from "../store";

function RunState() {
  const { state, progress, seconds, files } = useEditor((now) => now.status);
  const problems = useEditor(({ view }) =>
    view.parts.reduce((sum, part) => sum + part.problems.length, view.problems.length),
  );
  let text = "";
  if (state === "running") text = `${progress?.label ?? "Running"} · ${duration(seconds)}`;
  else if (problems) text = `${problems} problem${problems > 1 ? "s" : ""}`;
  else if (state === "done")
    text = `${files.length ? `Wrote ${files.length} files` : "Done"} in ${duration(seconds)}`;
  else if (state !== "idle") text = state === "failed" ? "The run failed" : "Cancelled";
  return (
    <output className={state === "failed" || problems ? "bad" : ""} title={files.join("\n")}>
      {text}
      {state === "running" && <progress value={progress?.share} />}
    </output>
  );
}

export function Toolbar() {
  const commands = useCommands();
  const path = useEditor((now) => now.path);
  const isDirty = useEditor((now) => now.text !== now.saved);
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
      <span className="file" title={path ?? ""}>
        {path}
        {path && isDirty && <em> · not saved</em>}
      </span>
      <IconButton icon="undo" label="Undo" onClick={undo} disabled={!canUndo} />
      <IconButton icon="redo" label="Redo" onClick={redo} disabled={!canRedo} />
      <button type="button" className="bare" onClick={commands.arrange}>
        Arrange
      </button>
      <button type="button" className="bare" onClick={() => show({ type: "text" })}>
        YAML and Python
      </button>
      <RunState />
      <button
        type="button"
        className={isRunning ? "danger" : "primary"}
        disabled={!path}
        onClick={() => (isRunning ? cancel() : run())}
      >
        <Icon icon={isRunning ? "stop" : "play"} /> {isRunning ? "Cancel" : "Run all"}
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
