import { useState } from "react";
import { TOOL_DRAG } from "../canvas/Canvas";
import { useCommands } from "../commands";
import { change } from "../document";
import { addTool } from "../edits";
import { firstParagraph } from "../format";
import { ANY, colourOf, toolOutputs } from "../ports";
import { EXPORTING, LOADING, listTools, type Searchable, searched } from "../search";

function Entry({ entry }: { entry: Searchable }) {
  const { addData, addFile, freeSpot } = useCommands();
  const { title, help } = entry;
  const other = entry === EXPORTING ? addFile : entry === LOADING ? addData : undefined;
  return (
    <button
      type="button"
      className="entry"
      title={help}
      draggable={!other}
      onDragStart={(event) => event.dataTransfer.setData(TOOL_DRAG, title)}
      onClick={() => (other ? other() : change(() => addTool(title, { at: freeSpot() })))}
    >
      <code>
        <i style={{ background: colourOf(toolOutputs(title)[0]?.kind ?? ANY) }} />
        {title}
      </code>
      <small>{firstParagraph(help)}</small>
    </button>
  );
}

/** Without a search, the groups of tools in the order of the work. With one, a single ranked list. */
function groupsFor(search: string): [string, Searchable[]][] {
  const tools = listTools();
  if (search.trim()) return [["Best matches", searched([...tools, EXPORTING, LOADING], search)]];
  const groups = [...new Set(tools.map(({ group }) => group))];
  return [
    ...groups.map((group): [string, Searchable[]] => [group, tools.filter((tool) => tool.group === group)]),
    ["Export", [EXPORTING]],
  ];
}

export function Palette() {
  const { addData } = useCommands();
  const [search, setSearch] = useState("");
  return (
    <aside className="palette" aria-label="Tools">
      <button type="button" className="wide" onClick={() => addData()}>
        + Add data
      </button>
      <input
        type="search"
        placeholder="Search tools"
        aria-label="Search tools"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <div className="scroll" key={search}>
        {groupsFor(search).map(([group, entries]) => (
          <section key={group}>
            {entries.length ? <h3>{group}</h3> : <p className="quiet">No tool matches.</p>}
            {entries.map((entry) => (
              <Entry key={entry.title} entry={entry} />
            ))}
          </section>
        ))}
      </div>
    </aside>
  );
}
