import { useId } from "react";
import { TextBox } from "../forms/TextBox";
import type { Edit, Schema, Setting } from "../types";

export type Given = Pick<Edit, "value" | "yaml"> | undefined;
type Props = {
  name: string;
  schema: Schema;
  setting?: Setting;
  isRequired?: boolean;
  /** The columns or layers that it could name. */
  choices: string[];
  onChange: (given: Given) => void;
};

function range(schema: Schema): string {
  const { minimum, exclusiveMinimum, maximum, exclusiveMaximum } = schema;
  const limits = { from: minimum, above: exclusiveMinimum, "up to": maximum, under: exclusiveMaximum };
  const words = Object.entries(limits).flatMap(([word, limit]) =>
    limit === undefined || limit > 1e9 ? [] : `${word} ${limit}`,
  );
  return [schema.type === "integer" ? "whole number" : "number", ...words].join(" ");
}

type ListProps = Omit<Props, "name" | "schema"> & { id: string; takesAllOrNone: boolean };
const ALL_OR_NONE = { true: "(all)", false: "(none)" };

function NameList({ id, setting, choices, takesAllOrNone, onChange }: ListProps) {
  const truth = setting?.yaml === "[]" ? "false" : setting?.yaml;
  const chosen = takesAllOrNone && truth && truth in ALL_OR_NONE ? [] : (setting?.items ?? []);
  const commit = (names: string[]) => onChange(names.length ? { value: names } : undefined);
  if (!choices.length && !takesAllOrNone) {
    const split = (text: string) => commit(text.split(",").flatMap((name) => name.trim() || []));
    return <TextBox id={id} value={chosen.join(", ")} placeholder="names, with commas" onCommit={split} />;
  }
  return (
    <div className="chips" id={id}>
      {Object.entries(takesAllOrNone ? ALL_OR_NONE : {}).map(([yaml, label]) => (
        <button
          type="button"
          key={yaml}
          aria-pressed={truth === yaml}
          onClick={() => onChange(truth === yaml ? undefined : { yaml })}
        >
          {`${label}`}
        </button>
      ))}
      {[...new Set([...choices, ...chosen])].map((name) => (
        <button
          type="button"
          key={name}
          aria-pressed={chosen.includes(name)}
          onClick={() =>
            commit(chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name])
          }
        >
          {name}
        </button>
      ))}
    </div>
  );
}

export function Field({ name, schema, setting, isRequired, choices, onChange }: Props) {
  const id = useId();
  const forms = (schema.anyOf ?? [schema]).filter((form) => form.type !== "null");
  const words = forms.flatMap(
    (form) =>
      form.enum ?? (form.const ? [`${form.const}`] : form.type === "boolean" ? ["true", "false"] : []),
  );
  const open = forms.filter((form) => !form.enum && !form.const && form.type !== "boolean");
  const numbers = open.filter((form) => form.type === "number" || form.type === "integer");
  const isText = open.some((form) => form.type === "string") && !words.length;
  const takesMapping = open.some((form) => form.type === "object");
  const fallback = schema.default ?? null;
  const standard =
    typeof fallback === "string" ? fallback : fallback === null ? "" : JSON.stringify(fallback);
  const shown =
    (isText || words.includes(setting?.items[0] ?? "") ? setting?.items.join() : setting?.yaml) ?? "";

  let control = (
    <>
      <TextBox
        id={id}
        value={shown}
        list={`${id}-choices`}
        placeholder={
          isRequired ? "required" : standard || (open[0]?.type === "object" ? "{name: value}" : "")
        }
        onCommit={(text) =>
          onChange(
            !text
              ? undefined
              : isText &&
                  !(takesMapping && text.startsWith("{")) &&
                  (!numbers.length || choices.includes(text))
                ? { value: text }
                : { yaml: text },
          )
        }
      />
      <datalist id={`${id}-choices`}>
        {(isText ? choices : words).map((word) => (
          <option key={word} value={word} />
        ))}
      </datalist>
    </>
  );
  if (forms.length && !open.length) {
    const isTruth = forms[0]?.type === "boolean";
    control = (
      <select
        id={id}
        value={shown}
        onChange={({ target: { value } }) =>
          onChange(!value ? undefined : isTruth ? { yaml: value } : { value })
        }
      >
        <option value="">{standard ? `${standard} (default)` : "(default)"}</option>
        {[...new Set([...words, shown])].filter(Boolean).map((word) => (
          <option key={word}>{word}</option>
        ))}
      </select>
    );
  } else if (open.length === 1 && open[0]?.items?.type === "string") {
    const takesAllOrNone = words.includes("false");
    control = <NameList {...{ id, setting, choices, takesAllOrNone, onChange }} />;
  }
  return (
    <div className={`field ${setting ? "changed" : ""}`} data-setting={name}>
      <label htmlFor={id}>{name}</label>
      {control}
      <small>
        {schema.description} {!isText && numbers.length > 0 && <em>{numbers.map(range).join(", or ")}</em>}
      </small>
    </div>
  );
}
