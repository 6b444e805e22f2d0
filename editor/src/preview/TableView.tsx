import { useState } from "react";
import { address, useFetched } from "../api";
import { count, figure, stepAmong } from "../format";
import type { ValueQuery } from "./values";

type Rows = { columns: string[]; index: number[]; rows: unknown[][] };

export function TableView({ value, records, page }: { value: ValueQuery; records: number; page: number }) {
  const [query, setQuery] = useState<{ start: number; sort?: string; descending?: boolean }>({ start: 0 });
  const { data, error } = useFetched<Rows>(address("preview/rows", { ...value, ...query }));
  const { start, sort, descending } = query;
  const steps = data?.columns.map((_, at) => stepAmong(data.rows.map((row) => row[at])));
  return (
    <div className="table">
      <div className="scroll">
        {error && <p className="problem">{error.message}</p>}
        <table>
          <thead>
            <tr>
              <th>#</th>
              {data?.columns.map((name) => (
                <th key={name} aria-sort={sort !== name ? "none" : descending ? "descending" : "ascending"}>
                  <button
                    type="button"
                    onClick={() =>
                      setQuery({ start: 0, sort: name, descending: sort === name && !descending })
                    }
                  >
                    {name}
                    {sort === name && (descending ? " ↓" : " ↑")}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {data?.rows.map((row, position) => (
              <tr key={data.index[position]}>
                <th>{data.index[position]}</th>
                {data.columns.map((name, at) => (
                  <td key={name} title={`${row[at] ?? ""}`}>
                    {figure(row[at], steps?.[at])}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <footer>
        <span className="quiet">
          {count(Math.min(start + 1, records))}–{count(Math.min(start + page, records))} of {count(records)}
        </span>
        <button type="button" disabled={!start} onClick={() => setQuery({ ...query, start: start - page })}>
          Previous
        </button>
        <button
          type="button"
          disabled={start + page >= records}
          onClick={() => setQuery({ ...query, start: start + page })}
        >
          Next
        </button>
      </footer>
    </div>
  );
}
