/** Reading a data file on trial: what it holds, and the pickers for its sheet, coordinates and CRS. */

import { useState } from "react";
import { address, useFetched } from "../api";
import { CrsBox } from "../forms/CrsBox";

/** A reader's options. Null stands for one that the user has cleared, so that none is proposed for it. */
export type Options = Record<string, string | null>;

export type FileFacts = {
  /** Its path as the graph would give it. */
  link: string;
  kind: string;
  /** Those that the user gave, and the proposed coordinates. They go into the graph as they are. */
  options: Record<string, string>;
  facts: string;
  names: string[];
  sheets: string[];
  located: boolean;
  asks_crs: boolean;
  asks_date_order: boolean;
  crs_offers: Record<string, string>;
  problem: string | null;
  warning: string | null;
  is_read: boolean;
};

export type DataFile = ReturnType<typeof useDataFile>;

/** `path` and `graph` are relative to the project. */
export function useDataFile(path: string | undefined, graph: string) {
  const [chosen, setChosen] = useState<{ path?: string; options: Options }>({ options: {} });
  const options = chosen.path === path ? chosen.options : {};
  const { data, error, loading, url } = useFetched<FileFacts>(
    path ? address("file", { path, graph, options: JSON.stringify(options) }) : null,
  );
  const isOwn = !!url?.startsWith(`${address("file", { path })}&`);
  const facts = isOwn ? data : undefined;
  return {
    facts,
    error: isOwn ? error : undefined,
    loading,
    /** As the pickers show them, which is ahead of the server's answer. */
    options: { ...facts?.options, ...options } as Options,
    isReady: !!facts && !loading && !facts.problem,
    /** Another sheet has other columns, so it starts afresh. */
    choose: (more: Options) => setChosen({ path, options: "sheet" in more ? more : { ...options, ...more } }),
  };
}

const DATE_ORDERS = ["dmy", "mdy", "ymd"];

type PickerProps = { label: string; option: string; names: string[]; file: DataFile; empty?: string };

function Picker({ label, option, names, file, empty = "(none)" }: PickerProps) {
  return (
    <label className="field">
      <span>{label}</span>
      <select
        aria-label={label}
        value={file.options[option] ?? ""}
        onChange={({ target }) => file.choose({ [option]: target.value || null })}
      >
        <option value="">{empty}</option>
        {names.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

function CrsPicker({ file, offers }: { file: DataFile; offers: Record<string, string> }) {
  return (
    <div className="field">
      <span>CRS</span>
      <CrsBox
        label="CRS"
        isLive
        value={file.options.crs ?? ""}
        onCommit={(crs) => file.choose({ crs: crs || null })}
      />
      <div className="chips">
        {Object.entries(offers).map(([crs, reason]) => (
          <button
            type="button"
            key={crs}
            title={crs}
            aria-pressed={file.options.crs === crs}
            onClick={() => file.choose({ crs })}
          >
            {crs.length < 16 ? `${crs}, ${reason}` : `The same ${reason}`}
          </button>
        ))}
      </div>
    </div>
  );
}

/** The pickers that this file needs, and what is still wrong. */
export function FileOptions({ file }: { file: DataFile }) {
  const { facts, error } = file;
  if (!facts) return error ? <p className="problem">{error.message}</p> : file.loading && <progress />;
  return (
    <div className="file-options">
      {facts.sheets.length > 0 && (
        <Picker label="Sheet or layer" option="sheet" names={facts.sheets} file={file} empty="(choose)" />
      )}
      {facts.asks_date_order && (
        <Picker label="Order of dates" option="date_order" names={DATE_ORDERS} file={file} empty="(choose)" />
      )}
      {facts.kind === "table" && facts.is_read && !facts.located && (
        <>
          <Picker label="x column" option="x" names={facts.names} file={file} />
          <Picker label="y column" option="y" names={facts.names} file={file} />
        </>
      )}
      {facts.asks_crs && <CrsPicker file={file} offers={facts.crs_offers} />}
      {facts.problem && <p className="problem">{facts.problem}</p>}
      {facts.warning && <p className="caution">{facts.warning}</p>}
    </div>
  );
}
