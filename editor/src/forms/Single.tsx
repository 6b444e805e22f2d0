import { useId } from "react";
import { CrsBox } from "./CrsBox";
import { TextBox } from "./TextBox";
import { type ControlProps, marksOf, offeredFor, openForms, parse, textOf, wordsOf } from "./values";

function Options({ words }: { words: string[] }) {
  return [...new Set(words)].filter(Boolean).map((word) => (
    <option key={word} value={word}>
      {word}
    </option>
  ));
}

/** One word, number or name. */
export function Single({ id, label, forms, value, standard, placeholder, offers, edit }: ControlProps) {
  const list = useId();
  const takesNull = forms.some((form) => form.type === "null");
  const [text, usual] = [textOf(takesNull ? value : (value ?? undefined)), textOf(standard ?? undefined)];
  // Without a default, an empty box stands for null.
  const words = wordsOf(forms).filter((word) => word !== null || usual);
  const choices = [...offeredFor(forms, offers), ...words.map(textOf)];
  const isProse = forms.every((form) => form.type === "string" && !Object.keys(marksOf(form)).length);
  const commit = (typed: string) => edit(() => (typed ? parse(typed, forms, offers) : undefined));
  const box = { id, label: id ? undefined : label };

  if (!openForms(forms).length) {
    return (
      <select id={id} aria-label={box.label} value={text} onChange={({ target }) => commit(target.value)}>
        <option value="">{usual ? `${usual} (default)` : `(${placeholder ?? "default"})`}</option>
        <Options words={[...choices, text]} />
      </select>
    );
  }
  if (forms.some((form) => form.format === "crs")) return <CrsBox {...box} value={text} onCommit={commit} />;
  return (
    <span className={isProse ? "combo prose" : "combo"}>
      <TextBox {...box} value={text} list={list} placeholder={usual || placeholder} onCommit={commit} />
      <datalist id={list}>
        <Options words={choices} />
      </datalist>
      {/* A browser's own list shows only what matches the text, so this one shows all. */}
      {choices.length > 0 && (
        <select title="Choose from a list" value="" onChange={({ target }) => commit(target.value)}>
          <option value="" hidden />
          <Options words={choices} />
        </select>
      )}
    </span>
  );
}
