import { useState } from "react";
import { address, useFetched } from "../api";
import { change, open } from "../document";
import { addInput } from "../edits";
import { bytes } from "../format";
import { fits, inputAt } from "../ports";
import { type Placement, show, state } from "../store";
import { type DataFile, FileOptions, useDataFile } from "./DataFile";
import { Modal } from "./Modal";

export type Entry = { name: string; path: string; type: string; bytes: number };
type Listing = { path: string; parent: string | null; roots: string[]; entries: Entry[] };

type BrowserProps = { wants: (type: string) => boolean; chosen?: string[]; onPick: (entry: Entry) => void };

const nameOf = (folder: string) =>
  folder === "." ? state().registry.project : folder.split("/").at(-1) || folder;

/** The files of the project. `chosen` has the paths to mark. */
export function Browser({ wants, chosen, onPick }: BrowserProps) {
  const [folder, setFolder] = useState(state().path?.replace(/\/?[^/]*$/, "") || ".");
  const { data, error } = useFetched<Listing>(address("files", { path: folder }));
  const entries = data?.entries.filter(({ type }) => type === "folder" || wants(type)) ?? [];
  const asStack = { name: nameOf(folder), path: folder, type: "folder", bytes: 0 };
  const root = data?.roots.findLast((each) => `${folder}/`.startsWith(`${each}/`)) ?? ".";
  return (
    <div className="browser">
      <nav>
        <button type="button" disabled={!data?.parent} onClick={() => setFolder(data?.parent ?? ".")}>
          ↑ Up
        </button>
        {data?.roots.map((each) => (
          <button
            type="button"
            className="bare"
            key={each}
            title={each}
            aria-pressed={data.roots.length > 1 && each === root}
            onClick={() => setFolder(each)}
          >
            {nameOf(each)}
          </button>
        ))}
        <span className="quiet" title={folder}>
          {folder === root ? "" : `/ ${folder.replace(`${root}/`, "")}`}
        </span>
      </nav>
      <div className="scroll">
        {error && <p className="problem">{error.message}</p>}
        {entries.map((entry) => (
          <button
            type="button"
            key={entry.path}
            className={`entry row ${chosen?.includes(entry.path) ? "active" : ""}`}
            onClick={() => (entry.type === "folder" ? setFolder(entry.path) : onPick(entry))}
          >
            <span>
              {entry.name}
              {entry.type === "folder" && "/"}
            </span>
            <small>{entry.type === "folder" ? "" : `${entry.type} · ${bytes(entry.bytes)}`}</small>
          </button>
        ))}
        {data && !entries.length && <p className="quiet">Nothing here. Copy your files into this folder.</p>}
      </div>
      {entries.filter(({ type }) => type === "raster").length > 1 && (
        <button type="button" onClick={() => onPick(asStack)}>
          Use all rasters here as one stack
        </button>
      )}
    </div>
  );
}

export function OpenGraph() {
  return (
    <Modal title="Open a graph" className="files narrow">
      <Browser wants={(type) => type === "graph"} onPick={({ path }) => open(path)} />
    </Modal>
  );
}

function Choice({ file, stem, placement }: { file: DataFile; stem: string; placement: Placement }) {
  const { facts } = file;
  if (!facts) return <FileOptions file={file} />;
  const { link, options, names } = facts;

  function add(kind: string, more: object = {}, name = options.sheet?.replace(/^.*\/|\.\w+$/g, "") ?? stem) {
    const wanted = placement.to && inputAt(placement.to)?.kind;
    const where = wanted && fits(kind, wanted) ? placement : { at: placement.at };
    show(null);
    change(() => addInput(name, { [kind]: link, ...options, ...more }, where));
  }

  const isStack = facts.kind === "stack" && names.length > 1;
  const kind = facts.kind === "stack" && names.length === 1 ? "map" : facts.kind;
  // Another option, such as the encoding, may settle what keeps a file from being read.
  const isUnread = !facts.is_read && !facts.asks_crs && !(facts.sheets.length && !options.sheet);
  return (
    <>
      <p className="facts">{facts.facts}</p>
      {facts.is_read && <h3>{{ stack: "Layers", table: "Columns" }[facts.kind] ?? "Predictors"}</h3>}
      <div className="chips scroll">
        {names.map((name) => (
          <button
            type="button"
            key={name}
            disabled={!isStack || !file.isReady}
            title={isStack ? "Add only this layer, as a map" : ""}
            onClick={() => add("map", { band: name }, `${stem}_${name}`)}
          >
            {name}
          </button>
        ))}
      </div>
      {isStack && <small className="quiet">Click a layer to add it alone, as a map.</small>}
      <FileOptions file={file} />
      {isUnread && <small className="quiet">You can add it, and then choose its options.</small>}
      <button
        type="button"
        className="primary"
        disabled={file.loading || !(file.isReady || isUnread)}
        onClick={() => add(kind)}
      >
        Add the {kind}
      </button>
    </>
  );
}

export function AddData(placement: Placement) {
  const [entry, setEntry] = useState<Entry>();
  const file = useDataFile(entry?.path, state().path ?? "");
  const stem = entry?.name.replace(/\.\w+(\.gz)?$/, "") ?? "";
  return (
    <Modal title="Add data" className="files">
      <Browser wants={(type) => type !== "graph"} chosen={entry ? [entry.path] : []} onPick={setEntry} />
      <div className="details">
        {entry ? <strong>{entry.name}</strong> : <p className="quiet">Choose a file to see what it holds.</p>}
        <Choice key={entry?.path} file={file} stem={stem} placement={placement} />
      </div>
    </Modal>
  );
}
