/** "Start from my data": records, layers and a target make a graph, which opens and runs. */

import { useEffect, useRef, useState } from "react";
import { address, get, post, useFetched } from "../api";
import { open } from "../document";
import { asGraphPath } from "../format";
import { run } from "../running";
import { complain, show } from "../store";
import "../styles/from-data.css";
import { type DataFile, FileOptions, useDataFile } from "./DataFile";
import { Browser, type Entry } from "./Files";
import { type Layers, LayersStep, type Question } from "./FromDataLayers";
import { Field, ReaderOptions } from "./FromDataOptions";
import { Modal } from "./Modal";

/** The values of the target's list are a column's name after this sign, or the word for presences only. */
const COLUMN = ":";
const PRESENCES = "presences";

const HOW_TO_ANSWER: Record<string, string> = {
  presence_only: "For that, choose “Presences only” as the target.",
  task: "Say what the target holds.",
  categorical: "Mark the layers of classes, or “(none)”.",
  layers_crs: "Give the CRS of the layers.",
  graph: "Choose another name.",
};

export function FromDataButton() {
  return (
    <button type="button" className="from-data-button" data-first onClick={() => show({ type: "fromData" })}>
      <strong>Start from my data</strong>
      <small>Pick your records and layers, and get a map that shows where it can be trusted.</small>
    </button>
  );
}

/** Records without a CRS are most often in that of the layers. */
function offering(file: DataFile, crs?: string | null): DataFile {
  if (!file.facts || !crs) return file;
  return {
    ...file,
    facts: { ...file.facts, crs_offers: { ...file.facts.crs_offers, [crs]: "as the layers" } },
  };
}

export function FromData() {
  const [records, setRecords] = useState<Entry>();
  const [picked, setPicked] = useState<Entry[]>([]);
  const [stated, setStated] = useState({ crs: "", nodata: "" });
  const [classes, setClasses] = useState<string[] | null>(null);
  const [form, setForm] = useState({ target: "", task: "auto", graph: "" });
  const [refused, setRefused] = useState<{ question: Question; request: string }>();
  const [isBusy, setBusy] = useState(false);

  const file = useDataFile(records?.path, "graph.yaml");
  const paths = picked.map(({ path }) => path);
  const layers = { paths, ...stated };
  const found = useFetched<Layers>(
    paths.length ? address("starter/layers", { layers: JSON.stringify(layers) }) : null,
  );
  const { x, y } = file.options;
  const columns = file.facts?.names.filter((name) => name !== x && name !== y) ?? [];
  const column = columns.find((name) => COLUMN + name === form.target);
  const hasTarget = column !== undefined || form.target === PRESENCES;
  const request = {
    records: records?.path,
    options: file.facts?.options,
    layers,
    categorical: classes?.filter((name) => found.data?.names?.includes(name)),
    column,
    task: form.task,
    graph: asGraphPath(form.graph),
  };
  // A question stands only until something is changed.
  const question = refused?.request === JSON.stringify(request) ? refused.question : found.data?.question;
  const asked = question?.subject;
  const isPlaced = file.facts?.located || (x && y);
  const isReady = file.isReady && isPlaced && hasTarget && found.data?.names && !found.loading;

  const steps = useRef<HTMLFieldSetElement>(null);
  useEffect(() => {
    if (question) steps.current?.querySelector(".asked")?.scrollIntoView({ block: "nearest" });
  }, [question]);

  function pick(entry: Entry) {
    if (entry.type === "table") return setRecords(entry);
    if (entry.type === "folder") return void pickAll(entry).catch(complain);
    setPicked((now) => {
      const others = now.filter(({ path }) => path !== entry.path);
      return others.length < now.length ? others : [...now, entry];
    });
  }

  /** As single files, so that one can be left out again. */
  async function pickAll(folder: Entry) {
    const { entries } = await get<{ entries: Entry[] }>("files", { path: folder.path });
    const rasters = entries.filter(({ type }) => type === "raster");
    setPicked((now) => [...now, ...rasters.filter((entry) => !now.some(({ path }) => path === entry.path))]);
  }

  async function make() {
    setBusy(true);
    const made = await post<{ path?: string; question?: Question }>("starter", request).catch(
      (error: Error) => ({ path: undefined, question: { subject: "", text: error.message } }),
    );
    if (made.question) setRefused({ question: made.question, request: JSON.stringify(request) });
    if (made.path && (await open(made.path))) run();
    setBusy(false);
  }

  return (
    <Modal title="Start from my data" className="files from-data">
      <Browser
        wants={(type) => type === "table" || type === "raster"}
        chosen={[...paths, records?.path ?? ""]}
        onPick={pick}
      />
      <div className="details">
        <fieldset ref={steps} className="scroll" disabled={isBusy}>
          <h3>1. Records</h3>
          {records ? (
            <p className="facts">
              <strong>{records.name}</strong> {file.facts?.facts}
            </p>
          ) : (
            <p className="quiet">Click a table or a file of shapes, with what was observed and where.</p>
          )}
          <FileOptions key={records?.path} file={offering(file, found.data?.crs)} />

          <h3>2. Layers</h3>
          <LayersStep
            {...{ picked, found, classes }}
            isAsked={asked === "categorical"}
            onDrop={pick}
            onClasses={setClasses}
          />

          <h3>3. What to map</h3>
          <Field label="Target" isAsked={asked === "column" || asked === "presence_only"}>
            <select
              aria-label="Target"
              value={hasTarget ? form.target : ""}
              disabled={!file.facts?.is_read}
              onChange={({ target }) => setForm({ ...form, target: target.value, task: "auto" })}
            >
              <option value="">(choose a column)</option>
              {columns.map((name) => (
                <option key={name} value={COLUMN + name}>
                  {name}
                </option>
              ))}
              <option value={PRESENCES}>Presences only, against the background</option>
            </select>
          </Field>
          {form.target !== PRESENCES && (
            <Field label="It holds" isAsked={asked === "task"}>
              <select
                aria-label="It holds"
                value={form.task}
                onChange={({ target }) => setForm({ ...form, task: target.value })}
              >
                <option value="auto">(tell from the data)</option>
                <option value="values">values, such as amounts or counts</option>
                <option value="classes">classes</option>
              </select>
            </Field>
          )}
          <Field label="Graph file" isAsked={asked === "graph"}>
            <input
              aria-label="Graph file"
              placeholder="named after the target"
              value={form.graph}
              onChange={({ target }) => setForm({ ...form, graph: target.value })}
            />
          </Field>

          <ReaderOptions
            {...{ file, stated, asked }}
            onStated={(more) => setStated((now) => ({ ...now, ...more }))}
          />
        </fieldset>
        {question && (
          <p className="problem" role="alert">
            {question.text} {HOW_TO_ANSWER[question.subject]}
          </p>
        )}
        {isBusy && <progress aria-label="Trying the data" />}
        <button type="button" className="primary" disabled={!isReady || isBusy} onClick={make}>
          Make the map
        </button>
      </div>
    </Modal>
  );
}
