import { useState } from "react";
import { address, useFetched } from "../api";
import { change, open } from "../document";
import { addInput } from "../edits";
import { bytes } from "../format";
import { fits, inputAt } from "../ports";
import { type Placement, show, state } from "../store";
import { Modal } from "./Modal";

type Entry = { name: string; path: string; type: string; bytes: number };
type Listing = { path: string; parent: string | null; roots: string[]; entries: Entry[] };
export type FileFacts = { link: string; kind: string; facts: string; names: string[]; located?: boolean };

type BrowserProps = { wants: (type: string) => boolean; chosen?: string; onPick: (entry: Entry) => void };

function Browser({ wants, chosen, onPick }: BrowserProps) {
  const [folder, setFolder] = useState(state().path?.replace(/\/?[^/]*$/, "") || ".");
  const { data, error } = useFetched<Listing>(address("files", { path: folder }));
  const entries = data?.entries.filter(({ type }) => type === "folder" || wants(type)) ?? [];
  const asStack = { name: folder.split("/").at(-1) ?? "", path: folder, type: "folder", bytes: 0 };
  return (
    <div className="browser">
      <nav>
        <button type="button" disabled={!data?.parent} onClick={() => setFolder(data?.parent ?? ".")}>
          ↑ Up
        </button>
        {data?.roots.map((root) => (
          <button type="button" className="bare" key={root} onClick={() => setFolder(root)}>
            {root === "." ? state().registry.project : root}
          </button>
        ))}
        <span className="quiet">{folder === "." ? "" : `/ ${folder}`}</span>
      </nav>
      <div className="scroll">
        {error && <p className="problem">{error.message}</p>}
        {entries.map((entry) => (
          <button
            type="button"
            key={entry.path}
            className={`entry row ${entry.path === chosen ? "active" : ""}`}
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
      {folder !== "." && entries.filter(({ type }) => type === "raster").length > 1 && (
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

type AddProps = { file: FileFacts; stem: string; placement: Placement };

function TableChoice({ file, add }: { file: FileFacts; add: (options: object) => void }) {
  const guess = (pattern: RegExp) =>
    file.located ? "" : (file.names.find((name) => pattern.test(name)) ?? "");
  const [axes, setAxes] = useState({
    x: guess(/^(x|lon|long|longitude|easting)$/i),
    y: guess(/^(y|lat|latitude|northing)$/i),
  });
  const [crs, setCrs] = useState(/^lon/i.test(axes.x) ? "EPSG:4326" : "");
  return (
    <>
      {!file.located &&
        (["x", "y"] as const).map((axis) => (
          <label className="field" key={axis}>
            <span>{axis} column</span>
            <select value={axes[axis]} onChange={(event) => setAxes({ ...axes, [axis]: event.target.value })}>
              <option value="">(none)</option>
              {file.names.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
        ))}
      {axes.x && (
        <label className="field">
          <span>CRS</span>
          <input
            value={crs}
            placeholder="such as EPSG:32618"
            onChange={(event) => setCrs(event.target.value)}
          />
        </label>
      )}
      <button
        type="button"
        className="primary"
        onClick={() => add(axes.x && axes.y ? { ...axes, ...(crs ? { crs } : {}) } : {})}
      >
        Add the table
      </button>
    </>
  );
}

function Choice({ file, stem, placement }: AddProps) {
  function add(kind: string, options: object = {}, name = stem) {
    const wanted = placement.to && inputAt(placement.to)?.kind;
    show(null);
    change(() =>
      addInput(
        name,
        { [kind]: file.link, ...options },
        wanted && fits(kind, wanted) ? placement : { at: placement.at },
      ),
    );
  }
  const isStack = file.kind === "stack" && file.names.length > 1;
  const kind = file.kind === "stack" && file.names.length === 1 ? "map" : file.kind;
  return (
    <>
      <p className="facts">{file.facts}</p>
      <h3>{{ stack: "Layers", table: "Columns" }[file.kind] ?? "Predictors"}</h3>
      <div className="chips scroll">
        {file.names.map((name) => (
          <button
            type="button"
            key={name}
            disabled={!isStack}
            title={isStack ? "Add only this layer, as a map" : ""}
            onClick={() => add("map", { band: name }, `${stem}_${name}`)}
          >
            {name}
          </button>
        ))}
      </div>
      {isStack && <small className="quiet">Click a layer to add it alone, as a map.</small>}
      {kind === "table" ? (
        <TableChoice file={file} add={(options) => add(kind, options)} />
      ) : (
        <button type="button" className="primary" onClick={() => add(kind)}>
          Add the {kind}
        </button>
      )}
    </>
  );
}

export function AddData(placement: Placement) {
  const [entry, setEntry] = useState<Entry>();
  const { data, error, loading } = useFetched<FileFacts>(
    entry ? address("file", { path: entry.path, graph: state().path ?? "" }) : null,
  );
  const stem = entry?.name.replace(/\.\w+$/, "") ?? "";
  // An option such as the sheet or the crs may settle what keeps a file from being read.
  const unread = (entry?.type === "table" || entry?.type === "raster") && {
    link: "../".repeat((state().path ?? "").split("/").length - 1) + entry.path,
    kind: entry.type === "table" ? "table" : "stack",
    facts: "Add it, then choose its options.",
    names: [],
    located: true,
  };
  const file = loading ? undefined : error ? unread : data;
  return (
    <Modal title="Add data" className="files">
      <Browser wants={(type) => type !== "graph"} chosen={entry?.path} onPick={setEntry} />
      <div className="details">
        {entry ? <strong>{entry.name}</strong> : <p className="quiet">Choose a file to see what it holds.</p>}
        {loading ? <progress /> : error && <p className="problem">{error.message}</p>}
        {file && <Choice key={file.link} file={file} stem={stem} placement={placement} />}
      </div>
    </Modal>
  );
}
