/** The order in which tools are listed, and how a search ranks them. */

import { firstParagraph } from "./format";
import { state } from "./store";

export type Searchable = { title: string; help: string; keywords: string[] };

export const SAVING: Searchable = {
  title: "Save to a file",
  help: "An output, written when all is run.",
  keywords: ["export", "save", "output", "write", "download", "GeoTIFF", "CSV"],
};
/** The same without a wire in hand. It asks which result to save. */
export const EXPORTING: Searchable = { ...SAVING, title: "Add an output", help: "Save a result to a file." };
export const LOADING: Searchable = {
  title: "Data from a file",
  help: "A raster, a table, a model or a rule.",
  keywords: ["import", "input", "open", "read", "load", "add data"],
};

/** In the order of the work, as their families declare it. */
export function listTools() {
  const tools = Object.entries(state().registry.tools).map(([title, schema]) => ({
    title,
    help: schema.description ?? "",
    keywords: schema["x-keywords"] ?? [],
    ...(schema["x-listing"] ?? { group: "", rank: [] }),
  }));
  return tools.toSorted((a, b) => a.rank.map((each, at) => each - (b.rank[at] ?? 0)).find(Boolean) ?? 0);
}

const wordsIn = (text: string) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const stem = (word: string) => word.replace(/(?<=.{4})(ication|ation|ion|ing|ate|ies|ed|es|e|s|y)$/, "");

/** 1 if each typed word starts a word of the text, in any of its forms; 2 if the text has no other; or 0. */
function match(typed: string[], text: string): number {
  const words = wordsIn(text);
  if (typed.map(stem).join() === words.map(stem).join() || typed.join("") === words.join("")) return 2;
  return Number(
    typed.every((each) => words.some((word) => word.startsWith(stem(each)) || word.startsWith(each))),
  );
}

/** A name counts most, then the keywords in their order, then the help. */
function score({ title, help, keywords }: Searchable, typed: string[]): number {
  const id = title.split(" · ")[0] as string;
  const byName = Math.max(match(typed, id), match(typed, id.replace(/^\w+\./, "")));
  return Math.max(
    [0, 60, 100][byName] as number,
    ...keywords.map((keyword, at) => [0, 50 - at, 90 - at][match(typed, keyword)] as number),
    30 * Math.sign(match(typed, `${title} ${keywords.join(" ")}`)),
    20 * Math.sign(match(typed, `${title} ${keywords.join(" ")} ${firstParagraph(help)}`)),
    10 * Math.sign(match(typed, `${title} ${keywords.join(" ")} ${help}`)),
  );
}

/** Those that match, with the best first. Equals keep their order. */
export function searched<T extends Searchable>(entries: T[], search: string): T[] {
  const typed = wordsIn(search);
  if (!typed.length) return entries;
  const scored = entries.map((entry) => ({ entry, points: score(entry, typed) }));
  return scored
    .filter(({ points }) => points > 0)
    .toSorted((a, b) => b.points - a.points)
    .map(({ entry }) => entry);
}
