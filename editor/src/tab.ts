/** What this tab remembers, so that a reload brings back its own work and not another tab's. */

import type { Edit } from "./types";

/** A text, and the version of the file that it started from. */
export type Snapshot = { text: string; version: string };

/** What the server does not have yet. Without `edits`, the text is the whole graph. */
export type Unsent = { text: string; edits?: Edit[] };

type Tab = Snapshot & {
  launch: string;
  path: string;
  /** Whether the text has unsaved edits that were made here. A tab that only shows a draft never writes it. */
  hasEdits: boolean;
  isInYaml: boolean;
  unsent: Record<string, Unsent>;
};

export const tab: Tab = {
  ...{ launch: "", path: "", text: "", version: "", hasEdits: false, isInYaml: false, unsent: {} },
  ...JSON.parse(sessionStorage.getItem("tab") ?? "{}"),
};

export function remember(changes: Partial<Tab>) {
  sessionStorage.setItem("tab", JSON.stringify(Object.assign(tab, changes)));
}

export function hold(name: string, unsent: Unsent) {
  remember({ unsent: { ...tab.unsent, [name]: unsent } });
}

/** What was typed under that name in the meantime stays. */
export function release(name: string, sent: Unsent) {
  const { [name]: held, ...others } = tab.unsent;
  if (held === sent) remember({ unsent: others });
}
