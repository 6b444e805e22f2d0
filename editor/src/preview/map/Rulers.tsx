/** The scale bar, and the coordinates under the pointer. */

import type L from "leaflet";
import { useEffect, useState } from "react";
import { address, useFetched } from "../../api";
import { rounded } from "../../format";
import type { Grid, ValueQuery } from "../values";
import { cellSize, type Position, positionAt, TILE } from "./view";

const LONGEST_BAR = 100;
const FOOT = 0.3048;
const MILE = 5280 * FOOT;

const pixelsPerColumn = (grid: Grid, zoom: number) => (grid.tileWidth / TILE) * 2 ** zoom;

/** `perPixel` is in the unit that the bar names. */
function Bar({ perPixel, unit }: { perPixel: number; unit: string }) {
  const most = LONGEST_BAR * perPixel;
  const power = 10 ** Math.floor(Math.log10(most));
  const length = power * ([5, 2].find((first) => first * power <= most) ?? 1);
  return (
    <div style={{ width: length / perPixel }}>
      {rounded(length, 1)} {unit}
    </div>
  );
}

/** It is true in the middle of the view, where the server measures a column on the ground. */
export function ScaleBar({ map, grid, view }: { map: L.Map; grid: Grid; view: ValueQuery }) {
  const [{ centre, zoom }, setView] = useState({ centre: map.getCenter(), zoom: map.getZoom() });
  useEffect(() => {
    const moved = () => setView({ centre: map.getCenter(), zoom: map.getZoom() });
    moved();
    map.on("moveend", moved);
    return () => void map.off("moveend", moved);
  }, [map]);
  const url = address("preview/scale", { ...view, ...positionAt(centre) });
  const { data } = useFetched<{ length: number | null; unit: string }>(url);
  if (!data?.length) return null;
  const perPixel = data.length / pixelsPerColumn(grid, zoom);
  const fitting = (small: string, size: number, large: string, largeSize: number) =>
    LONGEST_BAR * perPixel < largeSize ? (
      <Bar perPixel={perPixel / size} unit={small} />
    ) : (
      <Bar perPixel={perPixel / largeSize} unit={large} />
    );
  return (
    <figure className="scale" aria-label="Scale" title="True in the middle of the view">
      {data.unit === "m" ? fitting("m", 1, "km", 1000) : <Bar perPixel={perPixel} unit={data.unit} />}
      {data.unit === "m" && fitting("ft", FOOT, "mi", MILE)}
    </figure>
  );
}

/** With as many decimals as a pixel is worth. */
function coordinateText(grid: Grid, { row, column }: Position, zoom: number) {
  if (!grid.transform) return `row ${Math.floor(row)} · column ${Math.floor(column)}`;
  const [a, b, c, d, e, f] = grid.transform;
  const decimals = Math.max(0, Math.ceil(-Math.log10(cellSize(grid) / pixelsPerColumn(grid, zoom))));
  const [x, y] = [a * column + b * row + c, d * column + e * row + f].map((at) => at.toFixed(decimals));
  return grid.isLonLat ? `lon ${x} · lat ${y}` : `x ${x} · y ${y}`;
}

export function Pointer({ map, grid }: { map: L.Map; grid: Grid }) {
  const [text, setText] = useState("");
  useEffect(() => {
    const events: L.LeafletEventHandlerFnMap = {
      mousemove: ({ latlng }) => setText(coordinateText(grid, positionAt(latlng), map.getZoom())),
      mouseout: () => setText(""),
    };
    map.on(events);
    return () => void map.off(events);
  }, [map, grid]);
  return (
    text && (
      <figure className="pointer" aria-label="Coordinates">
        {text}
      </figure>
    )
  );
}
