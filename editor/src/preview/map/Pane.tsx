import L from "leaflet";
import { type CSSProperties, useEffect, useRef } from "react";
import { address, type Query, useFetched } from "../../api";
import { sourceText } from "../../ports";
import { run } from "../../running";
import { useEditor } from "../../store";
import type { End } from "../../types";
import { type Grid, useFacts, type ValueQuery } from "../values";
import { Colours } from "./Colours";
import { changeLook, choose, nameOf, type Shown, stretchOf, useChoices } from "./choices";
import { CellsLegend, type RecordColours, RecordsLegend } from "./Legend";
import { Menu } from "./Menu";
import { Pointer, ScaleBar } from "./Rulers";
import { Tiles } from "./Tiles";
import { makeMap, type Position, positionAt } from "./view";

type Props = {
  shown: Shown;
  /** The maps that share its colours. */
  alike: [Shown, ...Shown[]];
  /** The map in whose grid everything is drawn, and that grid. */
  view: ValueQuery;
  grid: Grid;
  records?: Query;
  isOneOfTwo: boolean;
  map?: L.Map;
  onMap: (map?: L.Map) => void;
  picked?: Position;
  onPick: (position: Position) => void;
};

export const inView = ({ key, output }: ValueQuery) => ({ view_key: key, view_output: output });

function Controls({ shown, alike, isOneOfTwo }: Pick<Props, "shown" | "alike" | "isOneOfTwo">) {
  const { facts, look } = shown;
  return (
    <nav>
      {isOneOfTwo && <strong>{sourceText(shown.end)}</strong>}
      {facts.layers.length > 1 && (
        <select
          aria-label="Layer"
          value={Math.min(look.layer ?? facts.layer, facts.layers.length - 1)}
          onChange={({ target }) => changeLook(shown, { layer: Number(target.value) })}
        >
          {facts.layers.map((name, position) => (
            <option key={name} value={position}>
              {name}
            </option>
          ))}
        </select>
      )}
      {facts.states && (
        <select
          aria-label="What to show"
          value={look.show ?? "hatched"}
          onChange={({ target }) => changeLook(shown, { show: target.value })}
        >
          <option value="hatched">With support</option>
          <option value="value">Prediction only</option>
          <option value="support">Support only</option>
        </select>
      )}
      {facts.range && !(facts.states && look.show === "support") && (
        <Menu label="Colours">
          <Colours alike={alike} />
        </Menu>
      )}
    </nav>
  );
}

function Shapes({ end, query, ...more }: { end: End; query: Query; map: L.Map; grid: Grid }) {
  const { value, facts, error } = useFacts(end);
  const isRunning = useEditor((now) => now.status.state === "running");
  const name = sourceText(end);
  if (facts) return <Tiles {...more} kind="shapes" name={name} query={{ ...value, ...query }} />;
  if (isRunning || (value && !error)) return null;
  return (
    <p className="problem">
      {name} {value ? "is stale. " : "has a problem."}
      {value && (
        <button type="button" onClick={() => run(end)}>
          Run to here
        </button>
      )}
    </p>
  );
}

/** One map with all that lies on and under it. */
export function Pane({ shown, alike, view, grid, records, isOneOfTwo, map, onMap, picked, onPick }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const { baseMap, opacity, shapes: chosen } = useChoices();
  const parts = useEditor((now) => now.view.parts);
  const shapes = chosen.filter((end) => parts.some(({ id }) => id === end.id));

  useEffect(() => {
    const made = makeMap(holder.current as HTMLElement, grid);
    made.on("click", ({ latlng }) => onPick(positionAt(latlng)));
    made.on(
      "keypress",
      ({ originalEvent }) => originalEvent.key === "Enter" && onPick(positionAt(made.getCenter())),
    );
    onMap(made);
    return () => {
      onMap(undefined);
      made.remove();
    };
  }, [grid, onMap, onPick]);

  useEffect(() => {
    if (!map || !picked) return;
    const icon = L.divIcon({ className: "picked", iconSize: [16, 16] });
    const marker = L.marker([-picked.row, picked.column], {
      icon,
      interactive: false,
      keyboard: false,
    }).addTo(map);
    return () => void marker.remove();
  }, [map, picked]);

  // The tiles wait for the legend, so that one request does the long work, and giving it up ends that work.
  const legend = useFetched<RecordColours>(records ? address("preview/records/legend", records) : null);
  const recordColours = legend.loading ? undefined : legend.data;

  const { value, facts, look } = shown;
  const stretch = stretchOf(alike);
  const framed = inView(view);
  const cells = { ...value, ...framed, ...stretch, layer: facts.layer, show: look.show };
  const isOwnGrid = JSON.stringify(facts.grid) === JSON.stringify(grid);
  return (
    <div className="pane">
      <div className="map" style={{ "--cover": baseMap ? opacity : 1 } as CSSProperties}>
        <div ref={holder} />
        <header>
          <Controls shown={shown} alike={alike} isOneOfTwo={isOneOfTwo} />
          {map && (
            <>
              <Tiles
                map={map}
                grid={grid}
                kind="cells"
                name={sourceText(shown.end)}
                query={cells}
                isBounded={isOwnGrid}
              />
              {baseMap && (
                <Tiles
                  map={map}
                  grid={grid}
                  kind="base"
                  name="Base map"
                  query={{ ...view, address: baseMap }}
                />
              )}
              {shapes.map((end) => (
                <Shapes
                  key={nameOf(end)}
                  map={map}
                  grid={grid}
                  end={end}
                  query={{ ...framed, colour: end.colour }}
                />
              ))}
              {legend.loading && (
                <p className="busy" role="status">
                  Preparing the records{" "}
                  <button type="button" onClick={() => choose({ records: null })}>
                    Cancel
                  </button>
                </p>
              )}
              {!legend.loading && legend.error && <p className="problem">Records: {legend.error.message}</p>}
              {recordColours && (
                <Tiles
                  map={map}
                  grid={grid}
                  kind="records"
                  name="Records"
                  query={{ ...records, ...framed }}
                />
              )}
            </>
          )}
        </header>
        {map && (
          <footer>
            <ScaleBar map={map} grid={grid} view={view} />
            <Pointer map={map} grid={grid} />
          </footer>
        )}
      </div>
      <figure className="legend" aria-label="Legend">
        <CellsLegend shown={shown} stretch={stretch} />
        {recordColours && <RecordsLegend data={recordColours} ramps={facts.ramps} />}
        {(shapes.length > 0 || baseMap) && (
          <div>
            {shapes.map((end) => (
              <span key={nameOf(end)}>
                <i className="line" style={{ background: end.colour }} />
                {sourceText(end)}
              </span>
            ))}
            {baseMap && (
              <span className="quiet">Base map: {URL.parse(baseMap)?.hostname.replace("{s}.", "")}</span>
            )}
          </div>
        )}
      </figure>
    </div>
  );
}
