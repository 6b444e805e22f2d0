/** What this tab remembers, so that a reload brings back its own work and not another tab's. */

import type { Edit } from "./types";

/** A text, and the version of the file that it started from. */
export type Snapshot = { text: string; version: string };

/** What the server does not have yet. Without `edits`, the text is the whole graph. */
export type Unsent = { text: string; edits?: Edit[] };

type Tab = Snapshot & {
  id: string;
  projectKey: string;
  /** The graph that the editor was started with. */
  launchedWith: string | null;
  path: string;
  /** Whether the text has unsaved edits that were made here. A tab that only shows a draft never writes it. */
  hasEdits: boolean;
  isInYaml: boolean;
  unsent: Record<string, Unsent>;
};

export const tab: Tab = {
  ...{
    id: "",
    projectKey: "",
    launchedWith: null,
    path: "",
    text: "",
    version: "",
    hasEdits: false,
    isInYaml: false,
    unsent: {},
  },
  ...JSON.parse(sessionStorage.getItem("tab") ?? "{}"),
};

const prefixOf = (projectKey: string) => `unsent ${projectKey} `;

/** While something is unsent, a copy also lies where it outlives the tab. */
export function remember(changes: Partial<Tab>) {
  const stored = JSON.stringify(Object.assign(tab, changes));
  const name = prefixOf(tab.projectKey) + tab.id;
  sessionStorage.setItem("tab", stored);
  if (Object.keys(tab.unsent).length) localStorage.setItem(name, stored);
  else localStorage.removeItem(name);
}

/** The other tabs of this project that hold something unsent, by their names in the storage. */
export function findStranded(): [string, Tab][] {
  const prefix = prefixOf(tab.projectKey);
  return Object.entries<string>(localStorage)
    .filter(([name]) => name.startsWith(prefix) && name !== prefix + tab.id)
    .map(([name, stored]) => [name, JSON.parse(stored)]);
}

export function hold(name: string, unsent: Unsent) {
  remember({ unsent: { ...tab.unsent, [name]: unsent } });
}

/** What was typed under that name in the meantime stays. */
export function release(name: string, sent: Unsent) {
  const { [name]: held, ...others } = tab.unsent;
  if (held === sent) remember({ unsent: others });
}
