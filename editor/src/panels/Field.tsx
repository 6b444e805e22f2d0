import "../styles/forms.css";
import { useId } from "react";
import { Control, groupByShape, shapeFor } from "../forms/Control";
import { TextBox } from "../forms/TextBox";
import { formsOf, fromJson, hasControls, isNumeric, type Offers, toEdit, type Update } from "../forms/values";
import { IconButton } from "../Icon";
import type { Edit, Schema, Setting } from "../types";

/** Nothing puts the default back. */
export type Given = Pick<Edit, "value" | "yaml"> | undefined;

type Props = {
  name: string;
  schema: Schema;
  setting?: Setting;
  isRequired: boolean;
  offers: Offers;
  /** `make` gets the setting as it is when its turn comes, so that quick edits build on each other. */
  onChange: (make: (now?: Setting) => Given) => unknown;
};

const BRACKETS: Record<string, RegExp> = { object: /^\{.*\}$/, array: /^\[.*\]$/ };

function range(schema: Schema): string {
  const { minimum, exclusiveMinimum, maximum, exclusiveMaximum } = schema;
  const limits = { from: minimum, above: exclusiveMinimum, "up to": maximum, under: exclusiveMaximum };
  const words = Object.entries(limits).flatMap(([word, limit]) =>
    limit === undefined || limit > 1e9 ? [] : `${word} ${limit}`,
  );
  return [schema.type === "integer" ? "whole number" : "number", ...words].join(" ");
}

export function Field({ name, schema, setting, isRequired, offers, onChange }: Props) {
  const id = useId();
  const standard =
    schema.default === undefined || schema.default === null ? undefined : fromJson(schema.default);
  // Null is a choice only where it is not the default.
  const forms = formsOf(schema).filter((form) => form.type !== "null" || standard !== undefined);
  const value = standard === undefined ? (setting?.value ?? undefined) : setting?.value;
  const isShown = forms.every(hasControls) && (value === undefined || !!shapeFor(value, groupByShape(forms)));
  const numbers = forms.some((form) => form.type === "string" && !form.enum && !form.const)
    ? []
    : forms.filter(isNumeric);

  function edit(update: Update) {
    return onChange((now) => {
      const next = update(now?.value);
      // The help of a setting may spell a mapping as YAML does, so that is understood too.
      if (typeof next === "string" && forms.some((form) => BRACKETS[form.type ?? ""]?.test(next)))
        return { yaml: next };
      return next === undefined ? undefined : toEdit(next);
    });
  }

  return (
    <div className={`field ${setting ? "changed" : ""}`} data-setting={name}>
      <span className="name">
        <label htmlFor={id}>{name}</label>
        {setting && !isRequired && (
          <IconButton icon="undo" label="Back to the default" onClick={() => onChange(() => undefined)} />
        )}
      </span>
      {isShown ? (
        <Control
          {...{ id, forms, value, standard, offers, edit }}
          label={name}
          placeholder={isRequired ? "required" : undefined}
        />
      ) : (
        <TextBox
          id={id}
          value={setting?.yaml ?? ""}
          placeholder="YAML"
          onCommit={(yaml) => onChange(() => (yaml ? { yaml } : undefined))}
        />
      )}
      <small>
        {schema.description} {numbers.length > 0 && <em>{numbers.map(range).join(", or ")}</em>}
      </small>
    </div>
  );
}
