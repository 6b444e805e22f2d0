import { address, type Query, useFetched } from "../../api";
import { ends, figure, rounded, stepAmong } from "../../format";

type Predictor = {
  name: string;
  value: number | string;
  nearest: number | string;
  range: [number, number] | null;
  where: string;
  limiting: boolean;
};

type Verdict = {
  subject: string;
  state: "supported" | "review" | "outside" | "no_data";
  reasons: string[];
  missing: string[];
  threshold?: number;
  di?: number | string | null;
  nearest?: Record<string, unknown>;
  /** To the nearest record, where the place is all that the model knows. */
  distance?: number;
  isInMetres?: boolean;
  predictors: Predictor[];
};

type Cell = {
  row: number;
  column: number;
  x: number;
  y: number;
  lonLat: [number, number] | null;
  values: [string, unknown][];
  verdicts: Verdict[];
};

const ANSWERS = {
  supported: "The model has learnt from places like this.",
  review: "Use this value with care.",
  outside: "Do not rely on this value.",
  no_data: "There is no verdict here.",
};

/** The training range is the middle of the track, so a value beyond it shows beyond it. */
function RangeBar({ value, nearest, range, where }: Predictor) {
  if (!range) return <small>{where === "unseen" ? "never seen in training" : "seen in training"}</small>;
  const [low, high] = range;
  const [first, last] = ends(range);
  const left = (number: unknown) =>
    `${Math.min(100, Math.max(0, 15 + (70 * (Number(number) - low)) / (high - low || 1e-9)))}%`;
  return (
    <div className="range" title={`Training range ${figure(low)} to ${figure(high)}`}>
      <span />
      <i className="nearest" style={{ left: left(nearest) }} />
      <i style={{ left: left(value) }} />
      <small>{first}</small>
      <small>{last}</small>
    </div>
  );
}

function PredictorRow(predictor: Predictor) {
  const { name, value, nearest, range, where, limiting } = predictor;
  // A value that is only just beyond the range must not look like its end.
  const bound = { below: range?.[0], above: range?.[1] }[where];
  const step = bound === undefined ? stepAmong(range ?? []) : Math.abs(Number(value) - bound);
  return (
    <tr className={["below", "above", "unseen"].includes(where) ? "beyond" : ""}>
      <th title={limiting ? "It adds most to the distance" : name} className={limiting ? "limiting" : ""}>
        {name}
      </th>
      <td>{figure(value, step)}</td>
      <td>{figure(nearest, step)}</td>
      <td>
        <RangeBar {...predictor} />
      </td>
    </tr>
  );
}

function distanceText({ distance = 0, isInMetres }: Verdict) {
  if (!isInMetres) return `${rounded(distance, 3)} map units`;
  return distance < 1000 ? `${rounded(distance, 3)} m` : `${rounded(distance / 1000, 3)} km`;
}

function Answer({ verdict, isOneOfMany }: { verdict: Verdict; isOneOfMany: boolean }) {
  const { subject, state, reasons, missing, di, threshold = 0, nearest, predictors } = verdict;
  const why = [...reasons, ...(missing.length ? [`no value for ${missing.join(", ")}`] : [])].join("; ");
  return (
    <section>
      {isOneOfMany && <h3>{subject}</h3>}
      <p className={`verdict ${state}`}>
        <strong>{state.replace("_", " ")}</strong> {ANSWERS[state]}{" "}
        {why && `${why[0]?.toUpperCase()}${why.slice(1)}.`}
        {di !== undefined && (
          <small>
            DI {typeof di === "number" ? rounded(di, 4, Math.abs(di - threshold)) : figure(di)}, against a
            threshold of {rounded(threshold, 4, Math.abs(Number(di) - threshold))}
          </small>
        )}
      </p>
      {predictors.length > 0 && (
        <table>
          <thead>
            <tr>
              <th>Predictor</th>
              <th>Here ●</th>
              <th>Nearest ○</th>
              <th>Training range</th>
            </tr>
          </thead>
          <tbody>
            {predictors.map((each) => (
              <PredictorRow key={each.name} {...each} />
            ))}
          </tbody>
        </table>
      )}
      {nearest && (
        <p className="quiet">
          Nearest training record{verdict.distance !== undefined && `, ${distanceText(verdict)} away`}:{" "}
          {Object.entries(nearest)
            .map(([name, value]) => `${name}\u00a0${figure(value)}`)
            .join(" · ")}
        </p>
      )}
    </section>
  );
}

/** `step` is the size of a cell, in the units of its coordinates. */
export function CellCard({ query, step }: { query: Query; step: number }) {
  const { data, error, loading } = useFetched<Cell | null>(address("preview/cell", query));
  if (data === null) return <p className="quiet">This place is not on the map.</p>;
  if (!data) return error ? <p className="problem">{error.message}</p> : <progress />;
  return (
    <div aria-busy={loading}>
      <dl className="values">
        {data.values.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{figure(value)}</dd>
          </div>
        ))}
      </dl>
      {data.verdicts.map((verdict) => (
        <Answer
          key={verdict.subject + verdict.threshold}
          verdict={verdict}
          isOneOfMany={data.verdicts.length > 1}
        />
      ))}
      <p className="quiet">
        Row {data.row}, column {data.column} · x {figure(data.x, step / 10)} · y {figure(data.y, step / 10)}
        {data.lonLat && ` · lon\u00a0${figure(data.lonLat[0])} · lat\u00a0${figure(data.lonLat[1])}`}
      </p>
    </div>
  );
}
