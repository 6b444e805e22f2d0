import { counted, duration } from "../format";
import { IconButton } from "../Icon";
import { sourceText } from "../ports";
import { look } from "../running";
import { partById, update, useEditor } from "../store";
import type { RunSummary } from "../types";

export function countWarnings(summary?: RunSummary | null) {
  return summary?.topics.flatMap(({ notes }) => notes.filter((note) => note.warning)).length ?? 0;
}

/** Either the warnings or the other notes, under the parts that they are about. */
function Notes({ summary, warnings }: { summary: RunSummary; warnings: boolean }) {
  const topics = summary.topics
    .map(({ topic, notes }) => ({ topic, notes: notes.filter((note) => note.warning === warnings) }))
    .filter(({ notes }) => notes.length);
  return (
    topics.length > 0 && (
      <>
        <h3>{warnings ? counted(countWarnings(summary), "warning") : "Notes"}</h3>
        {topics.map(({ topic, notes }) => (
          <div key={topic} className={`topic ${warnings ? "warning" : ""}`}>
            <button type="button" disabled={!partById(topic)} onClick={() => update({ selection: [topic] })}>
              {topic}
            </button>
            {notes.map(({ text }) => (
              <p key={text}>{text}</p>
            ))}
          </div>
        ))}
      </>
    )
  );
}

function Outcome({ summary }: { summary: RunSummary }) {
  const { files, seconds, target, unneeded, main } = summary;
  const isShown = useEditor(({ preview }) => preview?.id === main?.id && preview?.port === main?.port);
  return (
    <>
      {main && partById(main.id) && !isShown && (
        <button type="button" onClick={() => look(main)}>
          Show {sourceText(main)}
        </button>
      )}
      <Notes summary={summary} warnings />
      <Notes summary={summary} warnings={false} />
      <h3>
        {files.length ? "Written" : "Done"} in {duration(seconds)}
      </h3>
      {files.map((file) => (
        <code key={file}>{file}</code>
      ))}
      {!files.length && (
        <p className="quiet">
          {target
            ? `This run went as far as ${target}. Run all writes the outputs.`
            : "No file was written, as the graph has no outputs. To add one, drop a wire from a result on the canvas and pick Save to a file."}
        </p>
      )}
      {unneeded.length > 0 && (
        <p className="quiet">Not run, as no output needs them: {unneeded.join(", ")}.</p>
      )}
    </>
  );
}

/** What `toolbox run` prints, or why the run failed. */
export function Summary() {
  const isShown = useEditor((now) => now.isSummaryShown);
  const failure = useEditor(({ status }) => (status.state === "failed" ? status.message : ""));
  const summary = useEditor((now) => now.status.summary);
  const isAlone = useEditor((now) => !now.view.parts.some((part) => now.selection.includes(part.id)));
  if (!isShown || !(failure || summary)) return null;
  return (
    <section className={`summary ${isAlone ? "alone" : ""}`} aria-label="Summary of the run">
      <header>
        <strong>{failure ? "The run failed" : "The last run"}</strong>
        <IconButton
          icon="close"
          label="Close the summary"
          onClick={() => update({ isSummaryShown: false })}
        />
      </header>
      <div className="scroll">
        {failure ? <p className="problem">{failure}</p> : summary && <Outcome summary={summary} />}
      </div>
    </section>
  );
}
