/** The readers' options in "Start from my data", which most files do not need. */

import type { ReactNode } from "react";
import { CrsBox } from "../forms/CrsBox";
import { TextBox } from "../forms/TextBox";
import type { DataFile } from "./DataFile";

const READER_OPTIONS = {
  nodata: "Missing value",
  decimal: "Decimal mark",
  separator: "Separator",
  encoding: "Encoding",
  assign_crs: "True CRS of shapes",
};

export function Field({
  label,
  isAsked,
  children,
}: {
  label: string;
  isAsked?: boolean;
  children: ReactNode;
}) {
  return (
    <div className={`field ${isAsked ? "asked" : ""}`}>
      <span>{label}</span>
      {children}
    </div>
  );
}

type Stated = { crs: string; nodata: string };
type Props = { file: DataFile; stated: Stated; asked?: string; onStated: (more: Partial<Stated>) => void };

/** It unfolds when one of its fields is asked for. */
export function ReaderOptions({ file, stated, asked, onStated }: Props) {
  const isStated = Object.keys(READER_OPTIONS).some((option) => file.options[option]);
  const isAsked = /nodata|layers_crs/.test(asked ?? "");
  return (
    <details
      ref={(details) => {
        if (details && isAsked) details.open = true;
      }}
    >
      <summary>If a file is not read as it should be</summary>
      <h3>Records</h3>
      {Object.entries(READER_OPTIONS).map(([option, label]) => (
        <Field key={option} label={label} isAsked={asked === option}>
          <TextBox
            label={`${label} of the records`}
            value={file.options[option] ?? ""}
            onCommit={(text) => file.choose({ [option]: text || null })}
          />
        </Field>
      ))}
      {isStated && file.facts?.problem && <p className="problem">{file.facts.problem}</p>}
      <h3>Layers</h3>
      <Field label="Missing value" isAsked={asked?.endsWith("nodata")}>
        <TextBox
          label="Missing value of the layers"
          value={stated.nodata}
          onCommit={(nodata) => onStated({ nodata })}
        />
      </Field>
      <Field label="CRS, if they lack one" isAsked={asked === "layers_crs"}>
        <CrsBox label="CRS of the layers" value={stated.crs} onCommit={(crs) => onStated({ crs })} />
      </Field>
    </details>
  );
}
