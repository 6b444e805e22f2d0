import { count, ends } from "../../format";
import type { Category, MapFacts, Values } from "../values";
import { type Shown, type Stretch, titleOf } from "./choices";

export function gradient(colours: string[] = [], isReversed = false) {
  return { background: `linear-gradient(to ${isReversed ? "left" : "right"}, ${colours})` };
}

function Swatches({ categories, className }: { categories: Category[]; className?: string }) {
  return categories.map(({ name, colour }) => (
    <span key={name + colour}>
      <i className={className} style={{ background: colour }} />
      {name}
    </span>
  ));
}

/** A sign at an end says that values beyond it have the same colour. */
function Ramp({ values, stretch, ramps }: { values: Values; stretch: Stretch; ramps: MapFacts["ramps"] }) {
  const [low, high] = ends([stretch.low, stretch.high]);
  const [least, most] = values.sampled ?? [stretch.low, stretch.high];
  return (
    <span>
      {least < stretch.low && "≤ "}
      {low}
      <i className="ramp" style={gradient(ramps[stretch.ramp], stretch.is_reversed)} />{" "}
      {most > stretch.high && "≥ "}
      {high} <small className="quiet">{values.units}</small>
    </span>
  );
}

export function CellsLegend({ shown, stretch }: { shown: Shown; stretch: Stretch }) {
  const { facts } = shown;
  const { show = "hatched" } = shown.look;
  if (facts.states && show === "support")
    return (
      <div>
        <Swatches categories={facts.states} />
      </div>
    );
  return (
    <div>
      <b>{titleOf(shown)}</b> <Swatches categories={facts.categories} />
      {facts.more > 0 && <span className="quiet">and {count(facts.more)} more</span>}
      {facts.range && <Ramp values={facts} stretch={stretch} ramps={facts.ramps} />}
      {!facts.range && !facts.categories.length && <span className="quiet">No cell has a value.</span>}
      {facts.states && show === "hatched" && (
        <span>
          <i className="hatch" />
          outside
        </span>
      )}
    </div>
  );
}

export type RecordColours = Values & { title: string; stretch: Stretch | null };

export function RecordsLegend({ data, ramps }: { data: RecordColours; ramps: MapFacts["ramps"] }) {
  return (
    <div>
      <b>{data.title}</b> {data.stretch && <Ramp values={data} stretch={data.stretch} ramps={ramps} />}
      <Swatches categories={data.categories} className="dot" />
    </div>
  );
}
