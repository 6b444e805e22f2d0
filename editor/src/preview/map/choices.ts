/** How the user wants maps to be shown. It lasts from one output and one run to the next. */

import { create } from "zustand";
import { useEditor } from "../../store";
import type { End } from "../../types";
import type { MapFacts, Range, ValueQuery } from "../values";

/** Of one output. A range that the user has set holds for the layer of that title only. */
export type Look = {
  layer?: number;
  show?: string;
  ramp?: string;
  isReversed?: boolean;
  ranges?: Record<string, Range | undefined>;
};

/** A map that is ready to be drawn. */
export type Shown = { end: End; value: ValueQuery; facts: MapFacts; look: Look };

export type Stretch = { low: number; high: number; ramp: string; is_reversed: boolean };

type OfGraph = {
  looks: Record<string, Look>;
  /** The training records to draw: of which of a map's models, and by what. */
  records: { model: number; by: string } | null;
  shapes: (End & { colour: string })[];
  /** The output in the second pane. */
  other: End | null;
  /** Null leaves it to whether the two maps show the same quantity. */
  isStretchShared: boolean | null;
};

const UNCHOSEN: OfGraph = { looks: {}, records: null, shapes: [], other: null, isStretchShared: null };
const PLAIN: Look = {};

/** No base map is on until the user turns one on in this tab. A graph's file cannot name one. */
export const useChoices = create(() => ({ ...UNCHOSEN, baseMap: "", opacity: 0.7 }));
export const choose = useChoices.setState;

useEditor.subscribe((now, before) => now.path === before.path || choose(UNCHOSEN));

export const nameOf = ({ id, port }: End) => JSON.stringify([id, port]);

export function useLook(end: End | null): Look {
  return useChoices((now) => (end && now.looks[nameOf(end)]) ?? PLAIN);
}

export function changeLook({ end }: Shown, changes: Look) {
  choose(({ looks }) => ({ looks: { ...looks, [nameOf(end)]: { ...looks[nameOf(end)], ...changes } } }));
}

export const titleOf = ({ facts }: Shown) => facts.layers[facts.layer] ?? "";

export function cover(ranges: (Range | null)[]): Range {
  const known = ranges.flatMap((range) => range ?? []);
  return known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
}

/** Maps that are coloured alike follow the choices of the first, and by default cover all their ranges. */
export function stretchOf(alike: [Shown, ...Shown[]]): Stretch {
  const { ranges, ramp = "viridis", isReversed = false } = alike[0].look;
  const [low, high] = ranges?.[titleOf(alike[0])] ?? cover(alike.map(({ facts }) => facts.range));
  return { low, high, ramp, is_reversed: isReversed };
}
