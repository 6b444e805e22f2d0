import { useState } from "react";
import { address, useFetched } from "../api";
import { IconButton } from "../Icon";
import { sourceText } from "../ports";
import { run } from "../running";
import { update, useEditor } from "../store";
import type { End } from "../types";
import { type MapFacts, MapView } from "./MapView";
import { TableView } from "./TableView";

/** Names one computed value to the server. */
export type ValueQuery = { key: string; output: string };

type Facts =
  | MapFacts
  | { type: "table"; records: number; page: number; charts: string[] }
  | { type: "text"; text: string; charts: string[] }
  | { type: "page"; html: string };

function Chart({ value, name }: { value: ValueQuery; name: string }) {
  const { data, error } = useFetched<string>(address("preview/chart", { ...value, name }));
  if (error) return <p className="problem">{error.message}</p>;
  return (
    <figure className="chart">
      {data ? <img src={data} alt={`${name} of this output`} /> : <progress />}
    </figure>
  );
}

function Content({ value, name }: { value: ValueQuery; name: End }) {
  const [layer, setLayer] = useState(0);
  const isRunning = useEditor((now) => now.status.state === "running");
  // It asks again after each run, until the value is there.
  const runs = useEditor((now) => now.runs);
  const [asked, setAsked] = useState(runs);
  const { data, error, loading } = useFetched<Facts>(address("preview", { ...value, layer, asked }));
  if (error && asked !== runs) setAsked(runs);

  if (error && !loading && !isRunning) {
    return (
      <div className="waiting">
        <p className={error.status === 404 ? "quiet" : "problem"}>
          {error.status === 404 ? "This output is stale." : error.message}
        </p>
        <button type="button" className="primary" onClick={() => run(name)}>
          Run to here
        </button>
      </div>
    );
  }
  if (!data)
    return (
      <div className="waiting">
        <progress />
      </div>
    );
  if (data.type === "map")
    return <MapView value={value} facts={data} layer={layer} onLayer={setLayer} isLoading={loading} />;
  if (data.type === "page") return <iframe title="Report" sandbox="" srcDoc={data.html} />;
  return (
    <div className="side-by-side">
      {data.type === "table" ? (
        <TableView value={value} records={data.records} page={data.page} />
      ) : (
        <pre>{data.text}</pre>
      )}
      {data.charts.map((chart) => (
        <Chart key={chart} value={value} name={chart} />
      ))}
    </div>
  );
}

export function Preview() {
  const end = useEditor((now) => now.preview);
  const part = useEditor((now) => now.view.parts.find(({ id }) => id === end?.id));
  const [isLarge, setLarge] = useState(false);
  if (!end || !part) return null;
  return (
    <section className={`preview nokey ${isLarge ? "large" : ""}`} aria-label="Preview">
      <header>
        <strong>{sourceText(end)}</strong>
        <IconButton icon="grow" label="Larger or smaller" onClick={() => setLarge(!isLarge)} />
        <IconButton icon="close" label="Close the preview" onClick={() => update({ preview: null })} />
      </header>
      {part.key ? (
        <Content key={`${part.key} ${end.port}`} value={{ key: part.key, output: end.port }} name={end} />
      ) : (
        <div className="waiting">
          <p className="quiet">This node, or one that feeds it, has a problem.</p>
        </div>
      )}
    </section>
  );
}
