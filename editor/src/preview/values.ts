/** What the server says about a computed value. */

import { useState } from "react";
import { address, useFetched } from "../api";
import { useEditor } from "../store";
import type { End } from "../types";

/** Names one computed value to the server. */
export type ValueQuery = { key: string; output: string };

export type Range = [number, number];
export type Category = { name: string; colour: string };

export type Values = {
  units: string | null;
  categories: Category[];
  /** How many further classes the legend leaves out. */
  more: number;
  /** Of most values of a sample, and of all. Null for classes, and where there is no value. */
  range: Range | null;
  sampled: Range | null;
};

export type Grid = {
  text: string;
  height: number;
  width: number;
  /** In pixels. It differs from a tile's height where cells are not square on the ground. */
  tileWidth: number;
  transform: [number, number, number, number, number, number] | null;
  isLonLat: boolean;
};

export type MapFacts = Values & {
  type: "map";
  grid: Grid;
  layers: string[];
  layer: number;
  ramps: Record<string, string[]>;
  states: Category[] | null;
};

export type Facts =
  | MapFacts
  | { type: "table"; records: number; page: number; isLocated: boolean; charts: string[] }
  | { type: "text"; text: string; charts: string[] }
  | { type: "figure" }
  | { type: "page"; html: string };

/** An output's facts. After each run it asks again, until the value is there. */
export function useFacts(end: End | null, layer?: number) {
  const key = useEditor((now) => now.view.parts.find(({ id }) => id === end?.id)?.key);
  const runs = useEditor((now) => now.runs);
  const [asked, setAsked] = useState(runs);
  const value = end && key ? { key, output: end.port } : null;
  const { data, error, loading, url } = useFetched<Facts>(
    value && address("preview", { ...value, layer, asked }),
  );
  if (error && asked !== runs) setAsked(runs);
  // While another layer loads, the last one stays. The facts of another value do not.
  const isOwn = value && url?.startsWith(`${address("preview", value)}&`);
  return { value, facts: isOwn ? data : undefined, error: loading ? undefined : error };
}
