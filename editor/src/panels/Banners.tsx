import { ago } from "../dialogs/Drafts";
import { discard, open } from "../document";
import { show, update, useEditor } from "../store";

/** Unsaved edits of this graph that are not the ones on the canvas. */
function OtherDrafts() {
  const drafts = useEditor((now) => now.drafts);
  const [draft] = drafts;
  if (!draft) return null;
  const origin = `from ${ago(draft.time)}${draft.isBehind ? ", made before the file changed" : ""}`;
  return (
    <p className="banner">
      This graph has {drafts.length > 1 ? `${drafts.length} other drafts. The newest is` : "another draft,"}{" "}
      {origin}.
      <button type="button" onClick={() => open(draft.path, draft)}>
        Open that draft
      </button>
      <button type="button" onClick={() => show({ type: "start" })}>
        List the drafts
      </button>
    </p>
  );
}

export function Banners() {
  const isOffline = useEditor((now) => now.isOffline);
  const isRestored = useEditor((now) => now.isRestored);
  const isBehind = useEditor((now) => now.isBehind);
  const warning = useEditor((now) => now.warning);
  const problems = useEditor((now) => now.view.problems.join("\n"));
  return (
    <>
      {isOffline && (
        <p className="banner problem">
          The server is out of reach, so the graph cannot be changed or saved. Start toolbox edit again and
          open the address that it prints.
          {!warning &&
            " It will have the graph as the canvas shows it now, and what you type in a note or as YAML."}
        </p>
      )}
      {warning && <p className="banner problem">{warning}</p>}
      {isRestored && (
        <p className="banner">
          Your unsaved edits are back.
          <button type="button" onClick={discard}>
            Discard them
          </button>
          <button type="button" onClick={() => update({ isRestored: false })}>
            Keep them
          </button>
        </p>
      )}
      {isBehind && (
        <p className="banner warning">
          The file has changed on disk since these edits began. Save will ask before it replaces that change.
          <button type="button" onClick={discard}>
            Switch to the file
          </button>
        </p>
      )}
      <OtherDrafts />
      {problems && (
        <p className="banner problem">
          {problems}
          <button type="button" onClick={() => show({ type: "text" })}>
            Edit the YAML
          </button>
        </p>
      )}
    </>
  );
}
