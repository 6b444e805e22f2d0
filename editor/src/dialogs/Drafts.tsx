import { useCallback, useEffect, useState } from "react";
import { get, post } from "../api";
import { discard, inTurn, open, refresh } from "../document";
import { complain, useEditor } from "../store";
import type { Draft } from "../types";

const UNITS = { day: 86_400, hour: 3600, minute: 60 } as const;

/** `time` is in seconds since 1970. */
export function ago(time: number): string {
  const seconds = Date.now() / 1000 - time;
  const [unit, length] = Object.entries(UNITS).find(([, each]) => seconds >= each) ?? [];
  if (!length) return "a moment ago";
  return new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / length), unit as keyof typeof UNITS);
}

function Row({ draft, onGone }: { draft: Draft; onGone: () => void }) {
  const isOpen = useEditor(({ path, text }) => path === draft.path && text === draft.text);
  const [isAsking, setAsking] = useState(false);
  const facts = [
    `edited ${ago(draft.time)}`,
    draft.isNew && "never saved",
    draft.isBehind && "its file has changed since",
    isOpen && "open here",
  ];

  async function remove() {
    await (isOpen ? discard() : post("discard", draft).then(refresh, complain));
    onGone();
  }

  return (
    <li>
      <button type="button" className="entry" onClick={() => open(draft.path, draft)}>
        {draft.path}
        <small>{facts.filter(Boolean).join(" · ")}</small>
      </button>
      <button
        type="button"
        className={isAsking ? "danger" : ""}
        onClick={({ detail }) => (isAsking ? detail < 2 && remove() : setAsking(true))}
        onBlur={() => setAsking(false)}
      >
        {isAsking ? "Discard for good" : "Discard"}
      </button>
    </li>
  );
}

/** The unsaved edits of all the project's graphs. */
export function Drafts() {
  const [drafts, setDrafts] = useState<Draft[]>([]);
  const load = useCallback(() => void inTurn(async () => setDrafts(await get<Draft[]>("drafts"))), []);
  useEffect(load, [load]);
  return (
    drafts.length > 0 && (
      <section className="drafts" aria-label="Drafts">
        <h3>Go on with a draft</h3>
        <ul className="scroll">
          {drafts.map((draft) => (
            <Row key={`${draft.path} ${draft.time}`} draft={draft} onGone={load} />
          ))}
        </ul>
      </section>
    )
  );
}
