import { address, type Query, useFetched } from "../api";
import { figure } from "../format";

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
  di?: number;
  nearest?: Record<string, unknown>;
  predictors: Predictor[];
};

type Cell = {
  row: number;
  column: number;
  x: number;
  y: number;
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
  const left = (number: unknown) =>
    `${Math.min(100, Math.max(0, 15 + (70 * (Number(number) - low)) / (high - low || 1e-9)))}%`;
  return (
    <div className="range" title={`Training range ${figure(low)} to ${figure(high)}`}>
      <span />
      <i className="nearest" style={{ left: left(nearest) }} />
      <i style={{ left: left(value) }} />
      <small>{figure(low)}</small>
      <small>{figure(high)}</small>
    </div>
  );
}

function Answer({ verdict, isOneOfMany }: { verdict: Verdict; isOneOfMany: boolean }) {
  const { subject, state, reasons, missing, di, threshold, nearest, predictors } = verdict;
  const why = [...reasons, ...(missing.length ? [`no value for ${missing.join(", ")}`] : [])].join("; ");
  return (
    <section>
      {isOneOfMany && <h3>{subject}</h3>}
      <p className={`verdict ${state}`}>
        <strong>{state.replace("_", " ")}</strong> {ANSWERS[state]}{" "}
        {why && `${why[0]?.toUpperCase()}${why.slice(1)}.`}
        {di !== undefined && (
          <small>
            DI {figure(di)}, against a threshold of {figure(threshold)}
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
              <tr
                key={each.name}
                className={["below", "above", "unseen"].includes(each.where) ? "beyond" : ""}
              >
                <th
                  title={each.limiting ? "It adds most to the distance" : each.name}
                  className={each.limiting ? "limiting" : ""}
                >
                  {each.name}
                </th>
                <td>{figure(each.value)}</td>
                <td>{figure(each.nearest)}</td>
                <td>
                  <RangeBar {...each} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {nearest && (
        <p className="quiet">
          Nearest training record:{" "}
          {Object.entries(nearest)
            .map(([name, value]) => `${name}\u00a0${figure(value)}`)
            .join(" · ")}
        </p>
      )}
    </section>
  );
}

export function CellCard({ query }: { query: Query }) {
  const { data, error } = useFetched<Cell>(address("preview/cell", query));
  if (!data) return error ? <p className="problem">{error.message}</p> : <progress />;
  return (
    <>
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
        Row {data.row}, column {data.column} · x {figure(data.x)} · y {figure(data.y)}
      </p>
    </>
  );
}
