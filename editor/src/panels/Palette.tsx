import { useState } from "react";
import { TOOL_DRAG } from "../canvas/Canvas";
import { useCommands } from "../commands";
import { change } from "../document";
import { addTool } from "../edits";
import { firstParagraph } from "../format";
import { colourOf, toolInputs, toolOutputs } from "../ports";
import { useEditor } from "../store";

/** Those with every word, and first those that have the search in their title. */
export function searched<T extends { title: string; help: string }>(entries: T[], search: string): T[] {
  const words = search.toLowerCase().split(/\s+/);
  const found = entries.filter(({ title, help }) =>
    words.every((word) => `${title} ${help}`.toLowerCase().includes(word)),
  );
  const rank = ({ title }: T) => Number(!title.toLowerCase().includes(words[0] ?? ""));
  return found.toSorted((a, b) => rank(a) - rank(b));
}

export function Palette() {
  const tools = useEditor((now) => now.registry.tools);
  const { addData, freeSpot } = useCommands();
  const [search, setSearch] = useState("");
  const found = searched(
    Object.entries(tools).map(([title, schema]) => ({ title, help: schema.description ?? "" })),
    search,
  );
  const ids = found.map(({ title }) => title.split(".")[0]);
  // Families that take the most inputs are the ones that a graph is built around, so they come first.
  const inputs = (family?: string) =>
    Object.keys(tools)
      .filter((id) => !search && id.startsWith(`${family}.`))
      .flatMap(toolInputs).length;
  const families = [...new Set(ids)].sort((a, b) => inputs(b) - inputs(a));
  return (
    <aside className="palette" aria-label="Tools">
      <button type="button" className="wide" onClick={addData}>
        + Add data
      </button>
      <input
        type="search"
        placeholder="Search tools"
        aria-label="Search tools"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <div className="scroll">
        {families.map((family) => (
          <section key={family}>
            <h3>{family}</h3>
            {found
              .filter(({ title }) => title.startsWith(`${family}.`))
              .map(({ title, help }) => (
                <button
                  type="button"
                  key={title}
                  className="entry"
                  title={help}
                  draggable
                  onDragStart={(event) => event.dataTransfer.setData(TOOL_DRAG, title)}
                  onClick={() => change(() => addTool(title, { at: freeSpot() }))}
                >
                  <code>
                    <i style={{ background: colourOf(toolOutputs(title)[0]?.kind ?? "") }} />
                    {title}
                  </code>
                  <small>{firstParagraph(help)}</small>
                </button>
              ))}
          </section>
        ))}
        {!found.length && <p className="quiet">No tool matches.</p>}
      </div>
    </aside>
  );
}
