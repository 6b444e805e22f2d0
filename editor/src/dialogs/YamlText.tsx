import { useEffect, useRef } from "react";
import { useEditor } from "../store";
import { remember } from "../tab";
import { useTyped } from "../typed";

/** The graph's text with line numbers, and its problems beneath it. */
export function YamlText() {
  const typed = useTyped(
    "yaml",
    useEditor((now) => now.text),
  );
  const faults = useEditor((now) => now.faults);
  const isOffline = useEditor((now) => now.isOffline);
  const box = useRef<HTMLTextAreaElement>(null);
  const numbers = useRef<HTMLDivElement>(null);
  const lines = typed.value.split("\n");
  const wrong = new Set(faults.map((fault) => fault.line));

  useEffect(() => {
    remember({ isInYaml: true });
    return () => remember({ isInYaml: false });
  }, []);

  function goTo(line: number) {
    const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    const top = (numbers.current?.children[line - 1] as HTMLElement | undefined)?.offsetTop ?? 0;
    box.current?.focus();
    box.current?.setSelectionRange(start, start);
    box.current?.scrollTo({ left: 0, top: top - box.current.clientHeight / 2 });
  }

  return (
    <>
      <div className="numbered">
        <div className="line-numbers" ref={numbers} aria-hidden="true">
          {Array.from(lines.keys(), (index) => index + 1).map((line) => (
            <div key={line} className={wrong.has(line) ? "wrong" : ""}>
              {line}
            </div>
          ))}
        </div>
        <textarea
          ref={box}
          aria-label="YAML text"
          spellCheck={false}
          wrap="off"
          onScroll={({ currentTarget }) => numbers.current?.scrollTo({ top: currentTarget.scrollTop })}
          {...typed}
        />
      </div>
      {isOffline && (
        <p className="problem">
          The server is out of reach, so what you type is only in this tab. Copy it before you leave.
        </p>
      )}
      {faults.length > 0 && (
        <section className="faults scroll" aria-label="Problems">
          {faults.map(({ line, text }) => (
            <button type="button" key={`${line} ${text}`} onClick={() => goTo(line)}>
              <strong>Line {line}</strong> {text}
            </button>
          ))}
        </section>
      )}
    </>
  );
}
