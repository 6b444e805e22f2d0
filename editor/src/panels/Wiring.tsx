import { connect, nameSource, remove } from "../edits";
import { TextBox } from "../forms/TextBox";
import { IconButton } from "../Icon";
import { inputsOf, isNamed, outputsOf, type Port, parseSource, refusal, sourceText, textsOf } from "../ports";
import { changePart } from "../selection";
import { useEditor } from "../store";
import type { Part } from "../types";

function unwire(part: Part, port: string, texts: string[]) {
  changePart(part, ({ id }) =>
    remove(
      [],
      texts.map((text) => ({ from: parseSource(text), to: { id, port } })),
    ),
  );
}

/** The sources of an input that takes several. Each can be given a name. */
function Sources({ part, port }: { part: Part; port: string }) {
  const wire = part.wires[port];
  const names = isNamed(wire) ? Object.keys(wire) : [];
  return (
    <div className="rows">
      {[...textsOf(wire).entries()].map(([at, text]) => (
        <div className="row" key={at}>
          <div className="pair">
            <code title={text}>{text}</code>
            <TextBox
              label={`Name for ${text}`}
              placeholder="its own name"
              value={names[at] ?? ""}
              onCommit={(name) => changePart(part, (now) => nameSource(now, port, at, name))}
            />
          </div>
          <IconButton
            icon="close"
            label={`Unwire ${text} from ${port}`}
            onClick={() => unwire(part, port, [text])}
          />
        </div>
      ))}
    </div>
  );
}

/** It offers just what a wire could be dragged from, and so no cycle. */
function WireChoice({ part, port }: { part: Part; port: Port }) {
  const parts = useEditor((now) => now.view.parts);
  const offered = parts.flatMap((other) =>
    outputsOf(other)
      .map((output) => ({ id: other.id, port: output.name }))
      .filter(
        (from) => !other.absent?.includes(from.port) && !refusal(from, { id: part.id, port: port.name }),
      )
      .map((from) => sourceText(from)),
  );
  const wired = textsOf(part.wires[port.name]);
  const shown = port.takesMany ? "" : wired.join(", ");

  function choose(text: string) {
    if (text) changePart(part, ({ id }) => connect(text, { id, port: port.name }));
    else unwire(part, port.name, wired);
  }

  return (
    <div className="field" title={port.help} data-input={port.name}>
      <span>{port.name}</span>
      <select aria-label={port.name} value={shown} onChange={({ target }) => choose(target.value)}>
        <option value="">{port.takesMany ? "(add one)" : "(none)"}</option>
        {[...new Set([shown, ...offered])]
          .filter((text) => text && !(port.takesMany && wired.includes(text)))
          .map((text) => (
            <option key={text} value={text}>
              {text}
            </option>
          ))}
      </select>
      {port.takesMany && <Sources part={part} port={port.name} />}
    </div>
  );
}

export function Wiring({ part }: { part: Part }) {
  return (
    <>
      {inputsOf(part).length > 0 && <h3>Inputs</h3>}
      {inputsOf(part).map((port) => (
        <WireChoice key={port.name} part={part} port={port} />
      ))}
    </>
  );
}
