import type L from "leaflet";
import { useEffect, useState } from "react";
import { address, useFetched } from "../../api";
import { IconButton } from "../../Icon";
import { sourceText } from "../../ports";
import { useEditor } from "../../store";
import { useFacts } from "../values";
import { Waiting } from "../Waiting";
import { CellCard } from "./CellCard";
import { BaseMapChoice, type Offer, OtherChoice, RecordsChoice, ShapesChoice } from "./Context";
import { choose, type Shown, titleOf, useChoices, useLook } from "./choices";
import { Menu } from "./Menu";
import { inView, Pane } from "./Pane";
import { boundsOf, cellSize, link, memoryOf } from "./view";

/** The training records that a map offers, and how to ask for those that the user chose. */
function useRecords(shown?: Shown) {
  const chosen = useChoices((now) => now.records);
  const layer = shown && { ...shown.value, layer: shown.facts.layer };
  const { data, loading } = useFetched<Offer[]>(layer ? address("preview/records", layer) : null);
  const offers = data ?? [];
  const model = Math.min(chosen?.model ?? 0, offers.length - 1);
  const isOffered = chosen && !loading && offers[model]?.colourings.includes(chosen.by);
  return { offers, query: isOffered ? { ...layer, model, by: chosen.by } : undefined };
}

/** The output to compare with, as far as it is there. */
function useOther() {
  const chosen = useChoices((now) => now.other);
  const end = useEditor((now) => (now.view.parts.some(({ id }) => id === chosen?.id) ? chosen : null));
  const look = useLook(end);
  const { value, facts, error } = useFacts(end, look.layer);
  const shown = end && value && facts?.type === "map" ? { end, value, facts, look } : undefined;
  return { end, value, error, shown };
}

/** A map in its own grid, and perhaps a second one beside it, drawn in that same grid. */
export function MapView({ first }: { first: Shown }) {
  // Each layer's facts bring an equal grid, for which the map must not be made again.
  const [grid] = useState(first.facts.grid);
  const [left, setLeft] = useState<L.Map>();
  const [right, setRight] = useState<L.Map>();
  const [picked, setPicked] = useState(memoryOf(grid).picked);
  const { baseMap, shapes, isStretchShared } = useChoices();
  const other = useOther();
  const second = other.shown;
  const [ours, theirs] = [useRecords(first), useRecords(second)];
  const offers = ours.offers.length ? ours.offers : theirs.offers;

  useEffect(() => left && right && link(left, right), [left, right]);
  useEffect(() => {
    memoryOf(grid).picked = picked;
  }, [grid, picked]);

  const canShare = !!(first.facts.range && second?.facts.range);
  const isSameQuantity =
    !!second && titleOf(first) === titleOf(second) && first.facts.units === second.facts.units;
  const both: [Shown, Shown] | false = canShare &&
    (isStretchShared ?? isSameQuantity) &&
    !!second && [first, second];
  const common = { view: first.value, grid, picked, onPick: setPicked, isOneOfTwo: !!other.end };

  return (
    <div className="maps">
      <nav aria-label="With the map">
        {offers.length > 0 && <RecordsChoice offers={offers} />}
        <Menu label="Shapes" isOn={shapes.length > 0}>
          <ShapesChoice />
        </Menu>
        <Menu label="Base map" isOn={!!baseMap}>
          <BaseMapChoice />
        </Menu>
        <OtherChoice other={other.end} />
        {canShare && (
          <label>
            <input
              type="checkbox"
              checked={!!both}
              onChange={({ target }) => choose({ isStretchShared: target.checked })}
            />
            Same colours
          </label>
        )}
        <button
          type="button"
          onClick={() => [left, right].map((map) => map?.fitBounds(boundsOf(grid), { animate: false }))}
        >
          Whole map
        </button>
      </nav>
      <div className="side-by-side">
        <div className="panes">
          <Pane
            {...common}
            shown={first}
            alike={both || [first]}
            records={ours.query ?? theirs.query}
            map={left}
            onMap={setLeft}
          />
          {second ? (
            <Pane
              {...common}
              shown={second}
              alike={both || [second]}
              records={theirs.query ?? ours.query}
              map={right}
              onMap={setRight}
            />
          ) : (
            other.end && <Waiting end={other.end} value={other.value} error={other.error} />
          )}
        </div>
        {(picked || !other.end) && (
          <aside className="cell scroll" aria-label="Cell">
            {picked && other.end && (
              <IconButton icon="close" label="Close the cell" onClick={() => setPicked(undefined)} />
            )}
            {picked ? (
              [first, ...(second ? [second] : [])].map((shown) => (
                <section key={shown === first ? "first" : "second"}>
                  {second && <h3>{sourceText(shown.end)}</h3>}
                  <CellCard
                    query={{ ...shown.value, ...inView(first.value), layer: shown.facts.layer, ...picked }}
                    step={cellSize(shown.facts.grid)}
                  />
                </section>
              ))
            ) : (
              <div className="quiet">
                <p>{grid.text}</p>
                <p>
                  <strong>
                    Click a cell to see {first.facts.states ? "whether you can trust its value" : "its value"}
                    .
                  </strong>
                </p>
              </div>
            )}
          </aside>
        )}
      </div>
    </div>
  );
}
