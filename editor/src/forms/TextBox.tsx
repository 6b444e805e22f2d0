import { type KeyboardEvent, useLayoutEffect, useRef } from "react";

export type TextProps = {
  id?: string;
  value: string;
  onCommit: (text: string) => unknown;
  onTyping?: (text: string) => void;
  label?: string;
  placeholder?: string;
  list?: string;
  rows?: number;
  /** It empties itself once it has sent its text. */
  isForAdding?: boolean;
};

type Box = HTMLInputElement & HTMLTextAreaElement;

/** Sends its text on Enter or on leaving, so that one change is one step of undo. */
export function TextBox({ value, onCommit, onTyping, label, rows, isForAdding, ...more }: TextProps) {
  const Tag = rows ? "textarea" : "input";
  const box = useRef<Box>(null);
  const isTyped = useRef(false);

  // The element stays, so that an answer from the server takes neither the focus nor what is being typed.
  useLayoutEffect(() => {
    if (box.current && !isTyped.current) box.current.value = value;
  }, [value]);

  async function commit(element: Box) {
    if (!isTyped.current) return;
    const text = element.value.trim();
    isTyped.current = false;
    if (isForAdding) element.value = "";
    if (isForAdding && !text) return;
    const isRefused = (await onCommit(text)) === false;
    if (isRefused && !isTyped.current) element.value = element.defaultValue;
  }

  function pressed(event: KeyboardEvent<Box>) {
    const element = event.currentTarget;
    if (event.key === "Escape") {
      element.value = value;
      isTyped.current = false;
      element.blur();
    } else if (event.key === "Enter" && !rows) {
      if (isForAdding) commit(element);
      else element.blur();
    }
  }

  return (
    <Tag
      ref={box}
      defaultValue={value}
      aria-label={label}
      spellCheck={false}
      autoComplete="off"
      rows={rows}
      onInput={({ currentTarget }) => {
        isTyped.current = true;
        onTyping?.(currentTarget.value);
      }}
      onKeyDown={pressed}
      onBlur={({ currentTarget }) => commit(currentTarget as Box)}
      {...more}
    />
  );
}
