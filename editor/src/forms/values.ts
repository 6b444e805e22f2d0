/** Settings as a form holds them, and the shapes that a schema allows. */

import type { Edit, Schema, Value } from "../types";

export type Shape = "single" | "list" | "mapping";
/** Undefined is a setting that is not given. An edit gets the value as it is when its turn comes. */
export type Update = (now: Value | undefined) => Value | undefined;
/** The names that the server offers, under keys such as "names:table,predictors". */
export type Offers = Record<string, string[]>;

export type ControlProps = {
  id?: string;
  label: string;
  /** The choices of the schema that this control is for. */
  forms: Schema[];
  value: Value | undefined;
  /** What holds while it is not given. */
  standard?: Value;
  placeholder?: string;
  offers: Offers;
  edit: (update: Update) => unknown;
};

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const WHOLE = /^(0|-?[1-9]\d*)$/;

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const rowsOf = (value: Value | undefined) =>
  isObject(value) && "rows" in value ? value.rows : undefined;
const numberOf = (value: Value | undefined) =>
  isObject(value) && "number" in value ? value.number : undefined;

export function shapeOfValue(value: Value): Shape {
  return Array.isArray(value) ? "list" : rowsOf(value) ? "mapping" : "single";
}

export function shapeOf({ type }: Schema): Shape {
  return type === "array" ? "list" : type === "object" ? "mapping" : "single";
}

/** The choices of a schema, each with the marks of the whole. */
export function formsOf({ anyOf, ...whole }: Schema): Schema[] {
  return anyOf ? anyOf.flatMap((form) => formsOf({ ...marksOf(whole), ...form })) : [whole];
}

/** The marks that pass from a list to its items, and from a mapping to its keys. */
export function marksOf(schema: Schema): Schema {
  const marks = ["x-offers", "x-suggests", "x-captions", "format"];
  return Object.fromEntries(Object.entries(schema).filter(([key]) => marks.includes(key)));
}

export const itemsOf = (list: Schema) => formsOf({ ...marksOf(list), ...list.items });
export const valuesOf = ({ additionalProperties: values }: Schema) => formsOf(isObject(values) ? values : {});

/** Whether there are controls for all that it allows. A plug-in may declare more. */
export function hasControls(form: Schema): boolean {
  if (form.type === "array") return itemsOf(form).every(hasControls);
  if (form.type === "object") return valuesOf(form).every(hasControls);
  return !!(form.type ?? form.enum);
}

export function fromJson(json: unknown): Value {
  if (Array.isArray(json)) return json.map(fromJson);
  if (isObject(json)) return { rows: Object.entries(json).map(([key, item]) => [key, fromJson(item)]) };
  return typeof json === "number" ? { number: `${json}` } : (json as Value);
}

export function textOf(value: Value | undefined): string {
  return value === undefined ? "" : (numberOf(value) ?? `${value}`);
}

export function toJson(value: Value): unknown {
  const [rows, number] = [rowsOf(value), numberOf(value)];
  if (rows) return Object.fromEntries(rows.map(([key, item]) => [key, toJson(item)]));
  return Array.isArray(value) ? value.map(toJson) : number === undefined ? value : Number(number);
}

function toYaml(value: Value): string {
  const rows = rowsOf(value)?.map(
    ([key, item]) => `${WHOLE.test(key) ? key : JSON.stringify(key)}: ${toYaml(item)}`,
  );
  if (rows) return `{${rows.join(", ")}}`;
  return Array.isArray(value)
    ? `[${value.map(toYaml).join(", ")}]`
    : (numberOf(value) ?? JSON.stringify(value));
}

/** JSON would respell a number such as 1.0, and make text of a key that is a number. */
function survivesJson(value: Value): boolean {
  const [rows, number] = [rowsOf(value), numberOf(value)];
  if (rows) return rows.every(([key, item]) => !WHOLE.test(key) && survivesJson(item));
  return Array.isArray(value)
    ? value.every(survivesJson)
    : number === undefined || `${Number(number)}` === number;
}

export function toEdit(value: Value): Pick<Edit, "value" | "yaml"> {
  return survivesJson(value) ? { value: toJson(value) } : { yaml: toYaml(value) };
}

/** The fixed values among the forms, such as true and false or the names of methods. */
export function wordsOf(forms: Schema[]): Value[] {
  return forms.flatMap((form): Value[] => {
    if (form.enum || form.const !== undefined) return (form.enum ?? [form.const]).map(fromJson);
    return form.type === "boolean" ? [true, false] : form.type === "null" ? [null] : [];
  });
}

/** The forms that take whatever is typed. */
export const openForms = (forms: Schema[]) => forms.filter((form) => !wordsOf([form]).length);
export const isNumeric = ({ type }: Schema) => type === "number" || type === "integer";

export function offeredFor(forms: Schema[], offers: Offers): string[] {
  const found = forms.flatMap(({ "x-offers": hint, "x-suggests": words = [] }) => [
    ...((hint && offers[`${hint.what}:${hint.ports}`]) ?? []),
    ...words,
  ]);
  return [...new Set(found)];
}

/** What typed text stands for. Text that fits no form stays text, so that the check says what is wrong. */
export function parse(text: string, forms: Schema[], offers: Offers): Value {
  const word = wordsOf(forms).find((each) => textOf(each) === text);
  if (word !== undefined) return word;
  // A layer may be named 1985, where the number would mean the 1985th.
  const named = forms.filter((form) => form.type === "string" && form["x-offers"]?.what === "names");
  const isNumber = NUMBER.test(text) && openForms(forms).some(isNumeric);
  return isNumber && !offeredFor(named, offers).includes(text) ? { number: text } : text;
}
