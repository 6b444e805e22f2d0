import { useEffect, useState } from "react";
import { address, request } from "../../api";
import { ends } from "../../format";
import { TextBox } from "../../forms/TextBox";
import type { Range } from "../values";
import { changeLook, cover, type Shown, stretchOf, titleOf } from "./choices";
import { gradient } from "./Legend";

/** The ramp and the range of the maps that are coloured alike. */
export function Colours({ alike }: { alike: [Shown, ...Shown[]] }) {
  const [shown] = alike;
  const { low, high, ramp, is_reversed } = stretchOf(alike);
  const own = shown.look.ranges?.[titleOf(shown)];
  const texts = own?.map(String) ?? ends([low, high]);
  const [problem, setProblem] = useState("");
  const [typed, setTyped] = useState<(string | undefined)[]>([]);
  const [search, setSearch] = useState<AbortController>();
  useEffect(() => () => search?.abort(), [search]);

  async function findExtremes() {
    const stop = new AbortController();
    const ask = async ({ value, facts }: Shown): Promise<Range | null> =>
      (
        await request(address("preview/extremes", { ...value, layer: facts.layer }), { signal: stop.signal })
      ).json();
    setSearch(stop);
    await Promise.all(alike.map(ask)).then(
      (ranges) => setRange(cover(ranges)),
      (error) => stop.signal.aborted || setProblem(error.message),
    );
    setSearch((now) => (now === stop ? undefined : now));
  }

  function setRange(range?: Range) {
    setSearch(undefined);
    setProblem("");
    setTyped([]);
    changeLook(shown, { ranges: { ...shown.look.ranges, [titleOf(shown)]: range } });
  }

  // An end that passes the other is kept as typed, so that both can be moved in either order.
  function setEnd(at: number, text: string) {
    const both = texts.map((old, each) => (each === at ? text : (typed[each] ?? old)));
    const range = both.map((each) => (each ? Number(each) : Number.NaN)) as Range;
    if (range.every(Number.isFinite) && range[0] < range[1]) return setRange(range);
    setTyped(both);
    setProblem("Give two numbers such as 0.5, the lower one first.");
  }

  const reach = Math.max(Math.abs(low), Math.abs(high)) || 1;
  return (
    <>
      <div className="ramps">
        {Object.entries(shown.facts.ramps).map(([name, colours]) => (
          <button
            type="button"
            key={name}
            aria-pressed={name === ramp}
            onClick={() => changeLook(shown, { ramp: name })}
          >
            <i style={gradient(colours, is_reversed)} />
            {name}
          </button>
        ))}
      </div>
      <label>
        <input
          type="checkbox"
          checked={is_reversed}
          onChange={({ target }) => changeLook(shown, { isReversed: target.checked })}
        />
        Reversed
      </label>
      <div className="row">
        From{" "}
        <TextBox label="Lowest" value={typed[0] ?? texts[0] ?? ""} onCommit={(text) => setEnd(0, text)} />
        to <TextBox label="Highest" value={typed[1] ?? texts[1] ?? ""} onCommit={(text) => setEnd(1, text)} />
      </div>
      {problem && <p className="problem">{problem}</p>}
      <div className="row">
        <button
          type="button"
          aria-pressed={!own}
          title="From the 1st to the 99th percentile"
          onClick={() => setRange()}
        >
          Most values
        </button>
        <button
          type="button"
          title="From the lowest to the highest value. It reads the whole map."
          disabled={!!search}
          onClick={findExtremes}
        >
          Extremes
        </button>
        <button type="button" onClick={() => setRange([-reach, reach])}>
          Around zero
        </button>
      </div>
      {search && (
        <div className="row" role="status">
          Reading the whole map
          <button type="button" onClick={() => setSearch(undefined)}>
            Cancel
          </button>
        </div>
      )}
    </>
  );
}
