import { type ChangeEvent, useEffect, useRef, useState } from "react";
import { endTyping, inTurn } from "./document";
import { hold, tab } from "./tab";
import type { Edit } from "./types";

const PAUSE_MS = 350;

/**
 * The props of a text field that loses nothing: not on Escape, a reload, or while the server is away.
 * Its text goes into the graph at each pause, and all that is typed in one go is one step of undo.
 * `name` tells the field from others. Without `toEdits`, the text is the whole graph.
 */
export function useTyped(name: string, value: string, toEdits?: (text: string) => Edit[]) {
  const [typed, setTyped] = useState<string>();
  const timer = useRef(0);
  useEffect(() => () => void (timer.current && endTyping()), []); // A field that is removed gets no blur.
  return {
    // The graph may hold the text without the spaces at its ends, which the field must keep for typing on.
    value: tab.unsent[name]?.text ?? (typed?.trim() === value.trim() ? typed : value),
    onChange({ target: { value: text } }: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) {
      hold(name, { text, edits: toEdits?.(text) });
      setTyped(text);
      clearTimeout(timer.current);
      timer.current = setTimeout(() => inTurn(async () => {}), PAUSE_MS); // Each turn sends what is held.
    },
    onBlur() {
      clearTimeout(timer.current);
      endTyping();
    },
  };
}
