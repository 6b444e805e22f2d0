/** A Leaflet map in the cells of a grid: a column is a longitude, and a row is minus a latitude. */

import L from "leaflet";
import type { Grid } from "../values";

export type Position = { row: number; column: number };

export const TILE = 256;
export const ZOOMS = { minZoom: -16, maxZoom: 8 };
/** A map opens no further out than this, where a tile has to read 4 million cells. */
const FIRST_ZOOM = -3;

/** So that a map of the same grid opens where the user left the last one. */
let last: { grid: string; view?: [L.LatLng, number]; picked?: Position } | undefined;

export function memoryOf(grid: Grid) {
  const name = JSON.stringify(grid);
  if (last?.grid !== name) last = { grid: name };
  return last;
}

export const positionAt = ({ lat, lng }: L.LatLng): Position => ({ row: -lat, column: lng });
export const boundsOf = ({ height, width }: Grid) => L.latLngBounds([-height, 0], [0, width]);

export function cellSize({ transform }: Grid): number {
  return transform ? Math.hypot(transform[0], transform[3]) : 1;
}

function openingView(map: L.Map, grid: Grid): [L.LatLng, number] {
  const whole = boundsOf(grid);
  return [whole.getCenter(), Math.max(FIRST_ZOOM, map.getBoundsZoom(whole))];
}

function isAt(map: L.Map, [centre, zoom]: [L.LatLng, number]) {
  return map.getZoom() === zoom && map.project(centre).distanceTo(map.project(map.getCenter())) < 2;
}

/** A map that the user has not moved goes on fitting its pane. */
export function makeMap(holder: HTMLElement, grid: Grid): L.Map {
  const transformation = new L.Transformation(grid.tileWidth / TILE, 0, -1, 0);
  const map = L.map(holder, {
    ...ZOOMS,
    crs: { ...L.CRS.Simple, transformation } as L.CRS,
    attributionControl: false,
    zoomSnap: 0.25,
    doubleClickZoom: false,
    fadeAnimation: false,
  });
  const memory = memoryOf(grid);
  map.setView(boundsOf(grid).getCenter(), 0);
  map.setView(...(memory.view ?? openingView(map, grid)), { animate: false });
  const resizing = new ResizeObserver(() => {
    const view = memory.view;
    map.invalidateSize();
    if (!view) map.setView(...openingView(map, grid), { animate: false });
    memory.view = view;
  });
  resizing.observe(holder);
  map.on("moveend", () => {
    memory.view = isAt(map, openingView(map, grid)) ? undefined : [map.getCenter(), map.getZoom()];
  });
  map.on("unload", () => {
    resizing.disconnect();
    // Leaflet would finish a zoom on a timer, after the map is gone.
    Object.assign(map, { _animatingZoom: false });
  });
  return map;
}

/** Gives two maps one view. The one that the user last reached for leads. It returns what parts them. */
export function link(first: L.Map, second: L.Map): () => void {
  let leader = first;
  const stop = new AbortController();
  const follow = (map: L.Map, other: L.Map) => {
    for (const name of ["pointerdown", "wheel", "keydown"])
      map.getContainer().addEventListener(name, () => (leader = map), { capture: true, signal: stop.signal });
    const copy = () => leader === map && other.setView(map.getCenter(), map.getZoom(), { animate: false });
    const events: L.LeafletEventHandlerFnMap = {
      zoomanim: ({ center, zoom }) => leader === map && other.setView(center, zoom, { animate: true }),
      move: () => map.getZoom() === other.getZoom() && copy(),
      moveend: copy,
    };
    map.on(events);
    stop.signal.addEventListener("abort", () => map.off(events));
    return copy;
  };
  follow(second, first);
  follow(first, second)();
  return () => stop.abort();
}
