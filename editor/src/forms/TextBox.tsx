import { type KeyboardEvent, useLayoutEffect, useRef } from "react";

export type TextProps = {
  id?: string;
  value: string;
  onCommit: (text: string) => unknown;
  onTyping?: (text: string) => void;
  label?: string;
  placeholder?: string;
  list?: string;
  /** It empties itself once it has sent its text. */
  isForAdding?: boolean;
};

/** Sends its text on Enter or on leaving, so that one change is one step of undo. */
export function TextBox({ value, onCommit, onTyping, label, isForAdding, ...more }: TextProps) {
  const box = useRef<HTMLInputElement>(null);
  const isTyped = useRef(false);

  // The element stays, so that an answer from the server takes neither the focus nor what is being typed.
  useLayoutEffect(() => {
    if (box.current && !isTyped.current) box.current.value = value;
  }, [value]);

  async function commit(element: HTMLInputElement) {
    if (!isTyped.current) return;
    const text = element.value.trim();
    isTyped.current = false;
    if (isForAdding) element.value = "";
    if (isForAdding && !text) return;
    const isRefused = (await onCommit(text)) === false;
    if (isRefused && !isTyped.current) element.value = element.defaultValue;
  }

  function pressed(event: KeyboardEvent<HTMLInputElement>) {
    const element = event.currentTarget;
    if (event.key === "Escape") {
      element.value = value;
      isTyped.current = false;
      element.blur();
    } else if (event.key === "Enter") {
      if (isForAdding) commit(element);
      else element.blur();
    }
  }

  return (
    <input
      ref={box}
      defaultValue={value}
      aria-label={label}
      spellCheck={false}
      autoComplete="off"
      onInput={({ currentTarget }) => {
        isTyped.current = true;
        onTyping?.(currentTarget.value);
      }}
      onKeyDown={pressed}
      onBlur={({ currentTarget }) => commit(currentTarget)}
      {...more}
    />
  );
}
