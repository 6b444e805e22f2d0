/** The control for any setting, which follows from its schema. Lists and mappings hold further controls. */

import { type ReactNode, useState } from "react";
import { IconButton } from "../Icon";
import type { Schema, Value } from "../types";
import { Chips } from "./Chips";
import { Single } from "./Single";
import {
  type ControlProps,
  itemsOf,
  marksOf,
  rowsOf,
  type Shape,
  shapeOf,
  shapeOfValue,
  textOf,
  type Update,
  valuesOf,
} from "./values";

const SHAPE_NAMES = { single: "one value", list: "a list", mapping: "by name" };

const asList = (value: Value | undefined) => (Array.isArray(value) ? value : undefined);
const isFixed = ({ minItems, maxItems }: Schema) => !!minItems && minItems === maxItems;

/** A list of fixed length, such as bounds: a box for each item. */
function Fixed({ label, forms, value, standard, offers, edit }: ControlProps) {
  const list = forms[0] as Schema;
  const usual = asList(standard) ?? [];
  const captions = Array.from(
    { length: list.minItems ?? 0 },
    (_, at) => list["x-captions"]?.[at] ?? `${at + 1}`,
  );

  function editItem(at: number, update: Update) {
    return edit((now) => {
      const items = captions.map((_, each) => asList(now)?.[each] ?? usual[each] ?? null);
      items[at] = update(items[at]) ?? usual[at] ?? null;
      return items.every((item, each) => textOf(item) === textOf(usual[each] ?? null)) ? undefined : items;
    });
  }

  return (
    <div className="fixed" data-count={captions.length}>
      {captions.map((caption, at) => (
        <div key={caption}>
          <small>{caption}</small>
          <Control
            label={`${label} ${caption}`}
            forms={itemsOf(list)}
            value={asList(value)?.[at] ?? undefined}
            standard={usual[at]}
            offers={offers}
            edit={(update) => editItem(at, update)}
          />
        </div>
      ))}
    </div>
  );
}

type RowsProps = {
  label: string;
  count: number;
  row: (at: number) => ReactNode;
  remove: (at: number) => unknown;
};

/** The last row is empty, and becomes a real one as it is filled in. */
function Rows({ label, count, row, remove }: RowsProps) {
  return (
    <div className="rows">
      {[...Array(count + 1).keys()].map((at) => (
        <div className="row" key={at}>
          {row(at)}
          <IconButton
            icon="close"
            label={`Remove row ${at + 1} of ${label}`}
            disabled={at === count}
            onClick={() => remove(at)}
          />
        </div>
      ))}
    </div>
  );
}

function replaced<T>(rows: T[], at: number, row: T | undefined): T[] {
  return rows.toSpliced(at, 1, ...(row === undefined ? [] : [row]));
}

function ListRows({ label, forms, value, offers, edit }: ControlProps) {
  const rows = asList(value) ?? [];
  const editRow = (at: number, update: Update) =>
    edit((now) => {
      const next = replaced(asList(now) ?? [], at, update(asList(now)?.[at]));
      return next.length ? next : undefined;
    });
  const row = (at: number) => (
    <Control
      label={`${label} ${at + 1}`}
      forms={itemsOf(forms[0] as Schema)}
      value={rows[at]}
      offers={offers}
      edit={(update) => editRow(at, update)}
    />
  );
  return <Rows label={label} count={rows.length} row={row} remove={(at) => editRow(at, () => undefined)} />;
}

function MappingRows({ label, forms, value, standard, offers, edit }: ControlProps) {
  const mapping = forms[0] as Schema;
  const rows = rowsOf(value ?? standard) ?? [];
  const [keyCaption = "name", valueCaption = "value"] = mapping["x-captions"] ?? [];
  const values = valuesOf(mapping);
  const isWide = values.some((form) => shapeOf(form) !== "single");

  function editRow(at: number, update: (key: string, item: Value) => [string, Value]) {
    return edit((now) => {
      const before = rowsOf(now ?? standard) ?? [];
      const [key, item] = update(...(before[at] ?? ["", null]));
      if (before.some(([other], each) => other === key && each !== at))
        throw new Error(`"${key}" already has a row in ${label}. Change that one.`);
      const next = replaced<[string, Value]>(before, at, key || item !== null ? [key, item] : undefined);
      return next.length ? { rows: next } : undefined;
    });
  }

  const row = (at: number) => (
    <div className={isWide ? "stacked" : "pair"}>
      <Single
        label={`${label} ${at + 1} ${keyCaption}`}
        placeholder={keyCaption}
        forms={[{ ...marksOf(mapping), type: "string" }]}
        value={rows[at]?.[0]}
        offers={offers}
        edit={(update) => editRow(at, (key, item) => [textOf(update(key)), item])}
      />
      <Control
        label={`${label} ${at + 1} ${valueCaption}`}
        placeholder={valueCaption}
        forms={values}
        value={rows[at]?.[1] ?? undefined}
        offers={offers}
        edit={(update) => editRow(at, (key, item) => [key, update(item ?? undefined) ?? null])}
      />
    </div>
  );
  return <Rows label={label} count={rows.length} row={row} remove={(at) => editRow(at, () => ["", null])} />;
}

function controlFor(shape: Shape, [form]: Schema[]) {
  if (shape !== "list" || !form) return shape === "mapping" ? MappingRows : Single;
  if (isFixed(form)) return Fixed;
  return itemsOf(form).every((item) => shapeOf(item) === "single") ? Chips : ListRows;
}

/** The forms by the control that shows them. Beside a list, true and false are chips for all and none. */
export function groupByShape(forms: Schema[]): Map<Shape, Schema[]> {
  const groups = new Map<Shape, Schema[]>();
  for (const form of forms) groups.set(shapeOf(form), [...(groups.get(shapeOf(form)) ?? []), form]);
  const [singles, lists] = [groups.get("single"), groups.get("list")];
  if (lists && singles?.every((form) => form.type === "boolean")) {
    groups.delete("single");
    lists.push(...singles);
  }
  return groups;
}

/** The control that can show a value. One name may stand for a list of it. */
export function shapeFor(value: Value | undefined, groups: Map<Shape, Schema[]>): Shape | undefined {
  if (value === undefined) return undefined;
  const own = shapeOfValue(value);
  return [own, ...(own === "single" && value !== null ? (["list"] as const) : [])].find((each) =>
    groups.has(each),
  );
}

/** Where the schema allows several shapes, the user picks one. The value stays until the next is given. */
export function Control(props: ControlProps) {
  const groups = groupByShape(props.forms);
  const given = shapeFor(props.value, groups);
  const [picked, setPicked] = useState<{ shape: Shape; over?: Shape }>();
  const [first = "single"] = groups.keys();
  const shape = picked && [picked.over, undefined].includes(given) ? picked.shape : (given ?? first);
  const forms = groups.get(shape) ?? [];
  const own = (value: Value | undefined) => (shapeFor(value, groups) === shape ? value : undefined);
  const Shown = controlFor(shape, forms);
  return (
    <>
      {groups.size > 1 && (
        <span className="shapes">
          {[...groups.keys()].map((each) => (
            <button
              type="button"
              key={each}
              aria-pressed={each === shape}
              onClick={() => setPicked({ shape: each, over: given })}
            >
              {SHAPE_NAMES[each]}
            </button>
          ))}
        </span>
      )}
      <Shown
        {...props}
        forms={forms}
        value={own(props.value)}
        standard={own(props.standard)}
        edit={(update) => {
          setPicked({ shape });
          return props.edit((now) => update(own(now)));
        }}
      />
    </>
  );
}
