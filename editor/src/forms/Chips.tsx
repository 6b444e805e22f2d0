import type { Schema, Value } from "../types";
import { TextBox } from "./TextBox";
import { type ControlProps, itemsOf, offeredFor, openForms, parse, textOf, wordsOf } from "./values";

/** A list of words, names or numbers. Where the setting also takes true and false, those are all and none. */
export function Chips({ id, label, forms, value, standard, offers, edit }: ControlProps) {
  const list = forms.find((form) => form.type === "array") as Schema;
  const items = itemsOf(list);
  const isOpen = openForms(items).length > 0;
  const words = wordsOf(isOpen ? items.filter((form) => form.enum || form.const) : items);
  const offered = [...offeredFor(items, offers), ...words.map(textOf)];

  function listed(given: Value | undefined): Value[] {
    const now = given ?? standard ?? [];
    return Array.isArray(now) ? now : typeof now === "boolean" ? [] : [now];
  }
  const chosen = listed(value).map(textOf);

  // An empty list is kept only where it says something else than the default does.
  const settle = (next: Value[]) =>
    next.length || (listed(undefined).length && !list.minItems) ? next : undefined;

  function toggle(text: string) {
    edit((now) => {
      const others = listed(now).filter((item) => textOf(item) !== text);
      return settle(others.length < listed(now).length ? others : [...others, parse(text, items, offers)]);
    });
  }

  function add(typed: string) {
    const texts = offered.includes(typed) ? [typed] : typed.split(",").flatMap((each) => each.trim() || []);
    return edit((now) => {
      const fresh = [...new Set(texts)].filter((text) => !listed(now).map(textOf).includes(text));
      return settle([...listed(now), ...fresh.map((text) => parse(text, items, offers))]);
    });
  }

  const wholes: Record<string, Value> = {};
  if (forms.some((form) => form.type === "boolean"))
    Object.assign(wholes, { "(all)": true, "(none)": false });
  else if (!isOpen && !list.minItems) wholes["(none)"] = [];
  const is = (whole: Value, now: Value | undefined) => JSON.stringify(whole) === JSON.stringify(now);

  return (
    <div className="chips">
      {Object.entries(wholes).map(([text, whole]) => (
        <button
          type="button"
          key={text}
          aria-pressed={is(whole, value)}
          onClick={() => edit((now) => (is(whole, now) ? undefined : whole))}
        >
          {text}
        </button>
      ))}
      {[...new Set([...offered, ...chosen])].map((text) => (
        <button type="button" key={text} aria-pressed={chosen.includes(text)} onClick={() => toggle(text)}>
          {text}
          {chosen.length > 1 && chosen.includes(text) && offered.includes(text) && (
            <sup aria-hidden="true" data-order={chosen.indexOf(text) + 1} />
          )}
        </button>
      ))}
      {isOpen && (
        <TextBox
          id={id}
          label={id ? undefined : label}
          value=""
          placeholder="add…"
          isForAdding
          onCommit={add}
        />
      )}
    </div>
  );
}
