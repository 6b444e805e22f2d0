import { useState } from "react";
import { IconButton } from "../Icon";
import { sourceText } from "../ports";
import { update, useEditor } from "../store";
import type { End } from "../types";
import { Chart } from "./Chart";
import { useLook } from "./map/choices";
import { MapView } from "./map/MapView";
import { Report } from "./Report";
import { TableView } from "./TableView";
import { useFacts } from "./values";
import { Waiting } from "./Waiting";

function Content({ end }: { end: End }) {
  const look = useLook(end);
  const { value, facts, error } = useFacts(end, look.layer);
  if (!value || !facts) return <Waiting end={end} value={value} error={error} />;
  if (facts.type === "map") return <MapView first={{ end, value, facts, look }} />;
  if (facts.type === "page") return <Report html={facts.html} />;
  if (facts.type === "figure")
    return (
      <div className="charts">
        <Chart value={value} name="Figure" />
      </div>
    );
  return (
    <div className={`side-by-side of-${facts.type}`}>
      {facts.type === "table" ? (
        <TableView value={value} records={facts.records} page={facts.page} />
      ) : (
        <pre>{facts.text}</pre>
      )}
      {facts.charts.length > 0 && (
        <div className="charts">
          {facts.charts.map((chart) => (
            <Chart key={chart} value={value} name={chart} />
          ))}
        </div>
      )}
    </div>
  );
}

export function Preview() {
  const end = useEditor((now) => now.preview);
  const part = useEditor((now) => now.view.parts.find(({ id }) => id === end?.id));
  const [isLarge, setLarge] = useState(false);
  if (!end || !part) return null;
  const close = () => {
    setLarge(false);
    update({ preview: null });
  };
  return (
    <section className={`preview nokey ${isLarge ? "large" : ""}`} aria-label="Preview">
      <header>
        <strong>{sourceText(end)}</strong>
        <IconButton icon="grow" label="Larger or smaller" onClick={() => setLarge(!isLarge)} />
        <IconButton icon="close" label="Close the preview" onClick={close} />
      </header>
      <Content key={`${part.key} ${end.port}`} end={end} />
    </section>
  );
}
