import L from "leaflet";
import { useEffect, useRef, useState } from "react";
import { address, dataUrl, type Query, request } from "../api";
import { figure } from "../format";
import { complain } from "../store";
import { CellCard } from "./CellCard";
import type { ValueQuery } from "./Preview";

type Category = { name: string; colour: string };
export type MapFacts = {
  type: "map";
  height: number;
  width: number;
  facts: string;
  layers: string[];
  units: string | null;
  categories: Category[];
  range: [number, number] | null;
  ramp: string[];
  states: Category[] | null;
};

const ZOOMS = { minZoom: -16, maxZoom: 6 };
/** A map opens no further out than this, where a tile has to read 4 million cells. */
const FIRST_ZOOM = -3;
/** So that a map of the same grid opens where the user left the last one. */
let last: { grid: string; centre: L.LatLng; zoom: number; cell?: [number, number] } | undefined;

class Tiles extends L.GridLayer {
  private readonly stops = new WeakMap<HTMLElement, AbortController>();

  constructor(
    private readonly query: Query,
    bounds: L.LatLngBounds,
  ) {
    super({ ...ZOOMS, bounds, updateWhenZooming: false, keepBuffer: 1 });
    this.on("tileunload", ({ tile }) => this.stops.get(tile)?.abort());
  }

  createTile({ x, y, z }: L.Coords, done: L.DoneCallback) {
    const tile = new Image();
    const stop = new AbortController();
    this.stops.set(tile, stop);
    tile.alt = "";
    tile.onload = () => done(undefined, tile);
    request(address("preview/tile", { ...this.query, x, y, z }), { signal: stop.signal })
      .then(async (response) => {
        tile.src = await dataUrl(await response.blob());
      })
      .catch((error) => stop.signal.aborted || complain(error));
    return tile;
  }
}

function Legend({ facts, show }: { facts: MapFacts; show: string }) {
  const categories = show === "support" && facts.states ? facts.states : facts.categories;
  return (
    <figure className="legend" aria-label="Legend">
      {categories.map(({ name, colour }) => (
        <span key={name + colour}>
          <i style={{ background: colour }} />
          {name}
        </span>
      ))}
      {!categories.length && facts.range && (
        <span>
          {figure(facts.range[0])}
          <i className="ramp" style={{ background: `linear-gradient(to right, ${facts.ramp})` }} />
          {figure(facts.range[1])} {facts.units}
        </span>
      )}
      {facts.states && show === "hatched" && (
        <span>
          <i className="hatch" />
          outside
        </span>
      )}
    </figure>
  );
}

type Props = {
  value: ValueQuery;
  facts: MapFacts;
  layer: number;
  isLoading: boolean;
  onLayer: (layer: number) => void;
};

/** It shows the raster in its own grid: a cell's row is minus its latitude. */
export function MapView({ value, facts, layer, isLoading, onLayer }: Props) {
  const { height, width, facts: grid } = facts;
  const holder = useRef<HTMLDivElement>(null);
  const [map, setMap] = useState<L.Map>();
  const [show, setShow] = useState("hatched");
  const [cell, setCell] = useState(last?.grid === grid ? last.cell : undefined);

  useEffect(() => {
    const made = L.map(holder.current as HTMLElement, {
      ...ZOOMS,
      crs: L.CRS.Simple,
      attributionControl: false,
      zoomSnap: 0.25,
      doubleClickZoom: false,
    });
    const whole = L.latLngBounds([-height, 0], [0, width]);
    if (last?.grid === grid) made.setView(last.centre, last.zoom);
    else made.setView(whole.getCenter(), Math.max(FIRST_ZOOM, made.getBoundsZoom(whole)));
    made.on("click", ({ latlng }) =>
      setCell(whole.contains(latlng) ? [Math.floor(-latlng.lat), Math.floor(latlng.lng)] : undefined),
    );
    made.on(
      "keypress",
      ({ originalEvent }) =>
        originalEvent.key === "Enter" && made.fire("click", { latlng: made.getCenter() }),
    );
    const resizing = new ResizeObserver(() => made.invalidateSize());
    resizing.observe(holder.current as HTMLElement);
    setMap(made);
    return () => {
      resizing.disconnect();
      made.remove();
    };
  }, [height, width, grid]);

  const [low, high] = facts.range ?? [];
  const { key, output } = value;
  useEffect(() => {
    if (!map || isLoading) return;
    const tiles = new Tiles(
      { key, output, layer, low, high, show },
      L.latLngBounds([-height, 0], [0, width]),
    ).addTo(map);
    return () => void tiles.remove();
  }, [map, key, output, layer, low, high, show, height, width, isLoading]);

  useEffect(() => {
    if (!map) return;
    const remember = () => {
      last = { grid, centre: map.getCenter(), zoom: map.getZoom(), cell };
    };
    remember();
    map.on("moveend", remember);
    const marker =
      cell &&
      L.marker([-cell[0] - 0.5, cell[1] + 0.5], {
        icon: L.divIcon({ className: "picked", iconSize: [16, 16] }),
        interactive: false,
        keyboard: false,
      }).addTo(map);
    return () => {
      map.off("moveend", remember);
      marker?.remove();
    };
  }, [map, cell, grid]);

  return (
    <div className="side-by-side">
      <div className="map">
        <div ref={holder} />
        <nav>
          {facts.layers.length > 1 && (
            <select
              aria-label="Layer"
              value={layer}
              onChange={(event) => onLayer(Number(event.target.value))}
            >
              {facts.layers.map((name, position) => (
                <option key={name} value={position}>
                  {name}
                </option>
              ))}
            </select>
          )}
          {facts.states && (
            <select aria-label="What to show" value={show} onChange={(event) => setShow(event.target.value)}>
              <option value="hatched">With support</option>
              <option value="value">Prediction only</option>
              <option value="support">Support only</option>
            </select>
          )}
          <button type="button" onClick={() => map?.fitBounds(L.latLngBounds([-height, 0], [0, width]))}>
            Whole map
          </button>
        </nav>
        <Legend facts={facts} show={show} />
      </div>
      <aside className="cell scroll" aria-label="Cell">
        {cell ? (
          <CellCard query={{ ...value, layer, row: cell[0], column: cell[1] }} />
        ) : (
          <div className="quiet">
            <p>{grid}</p>
            <p>
              <strong>
                Click a cell to see {facts.states ? "whether you can trust its value" : "its value"}.
              </strong>
            </p>
          </div>
        )}
      </aside>
    </div>
  );
}
