/** The controls for what is shown with a map: records, shapes, a base map and a second output. */

import { useState } from "react";
import { outputsOf, sourceText } from "../../ports";
import { isReady, run } from "../../running";
import { partById, state, useEditor } from "../../store";
import type { End } from "../../types";
import { useFacts } from "../values";
import { choose, nameOf, useChoices } from "./choices";

/** The records of one of the models behind a map. */
export type Offer = { subject: string; colourings: string[] };

const SHAPE_COLOURS = ["#FFFFFF", "#FF5FD2", "#FFB000", "#00E5FF", "#B6FF3C", "#FF5A4D"];

function useOutputs(...kinds: string[]): End[] {
  return useEditor((now) => now.view.parts).flatMap((part) =>
    outputsOf(part)
      .filter(({ name, kind }) => kinds.includes(kind) && !part.absent?.includes(name))
      .map(({ name }) => ({ id: part.id, port: name })),
  );
}

let preparing: Promise<unknown> = Promise.resolve();

/** Computes an output that the user has chosen, once the runs before it have ended. */
function prepare(end: End) {
  const { path } = state();
  preparing = preparing.then(async () => {
    while (state().status.state === "running") await new Promise((go) => setTimeout(go, 100));
    if (state().path === path && partById(end.id)?.key && !isReady(end)) await run(end);
  });
}

export function RecordsChoice({ offers }: { offers: Offer[] }) {
  const records = useChoices((now) => now.records);
  const model = Math.min(records?.model ?? 0, offers.length - 1);
  const isOffered = records && offers[model]?.colourings.includes(records.by);
  return (
    <select
      aria-label="Training records"
      value={isOffered ? JSON.stringify({ model, by: records.by }) : "null"}
      onChange={({ target }) => choose({ records: JSON.parse(target.value) })}
    >
      <option value="null">Training records: off</option>
      {offers.flatMap(({ subject, colourings }, model) =>
        colourings.map((by) => (
          <option key={subject + by} value={JSON.stringify({ model, by })}>
            Records {offers.length > 1 && `of ${subject} `}by {by}
          </option>
        )),
      )}
    </select>
  );
}

function ShapesOption({ end }: { end: End }) {
  const shapes = useChoices((now) => now.shapes);
  const others = shapes.filter((each) => nameOf(each) !== nameOf(end));
  const isOn = others.length < shapes.length;
  const { facts } = useFacts(useEditor(() => isReady(end)) ? end : null);
  // An input that was not read yet may have locations. Of a node's tables, most have none.
  const mayBeLocated = facts ? facts.type === "table" && facts.isLocated : !end.port;
  if (!isOn && !mayBeLocated) return null;
  function toggle() {
    const colour = SHAPE_COLOURS.find((free) => shapes.every(({ colour }) => colour !== free)) ?? "#FFFFFF";
    choose({ shapes: isOn ? others : [...shapes, { ...end, colour }] });
    if (!isOn) prepare(end);
  }
  return (
    <label>
      <input type="checkbox" checked={isOn} onChange={toggle} />
      {sourceText(end)}
    </label>
  );
}

export function ShapesChoice() {
  return (
    <>
      {useOutputs("table").map((end) => (
        <ShapesOption key={nameOf(end)} end={end} />
      ))}
      <small className="quiet">
        These are the graph's inputs, and its computed tables with locations. To draw another file of shapes,
        add it with Add data.
      </small>
    </>
  );
}

export function BaseMapChoice() {
  const baseMap = useChoices((now) => now.baseMap);
  const opacity = useChoices((now) => now.opacity);
  const [typed, setTyped] = useState(baseMap || (localStorage.getItem("baseMap") ?? ""));
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        localStorage.setItem("baseMap", typed.trim());
        choose({ baseMap: typed.trim() });
      }}
    >
      <input
        aria-label="Address of the tiles"
        placeholder="https://tiles.example.org/{z}/{x}/{y}.png"
        spellCheck={false}
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      />
      <small className="quiet">
        A server of Web Mercator tiles whose terms allow this use. It will learn which places you look at.
      </small>
      <div className="row">
        <button type="submit" className="primary" disabled={!typed.trim()}>
          Show it
        </button>
        <button type="button" disabled={!baseMap} onClick={() => choose({ baseMap: "" })}>
          Turn it off
        </button>
      </div>
      {baseMap && (
        <label>
          Opacity of the map
          <input
            type="range"
            min={0}
            max={1}
            step={0.05}
            value={opacity}
            onChange={({ target }) => choose({ opacity: target.valueAsNumber })}
          />
        </label>
      )}
    </form>
  );
}

export function OtherChoice({ other }: { other: End | null }) {
  const ends = useOutputs("map", "stack");
  function pick(name: string) {
    const end = ends.find((each) => nameOf(each) === name) ?? null;
    choose({ other: end, isStretchShared: null });
    if (end) prepare(end);
  }
  return (
    <select
      aria-label="Compare with"
      value={other ? nameOf(other) : ""}
      onChange={({ target }) => pick(target.value)}
    >
      <option value="">{other ? "Stop comparing" : "Compare with…"}</option>
      {ends.map((end) => (
        <option key={nameOf(end)} value={nameOf(end)}>
          {sourceText(end)}
        </option>
      ))}
    </select>
  );
}
