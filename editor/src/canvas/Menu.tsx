import { type KeyboardEvent, useEffect, useLayoutEffect, useRef } from "react";

export type Action = { label: string; keys?: string; act: () => unknown; isOff?: boolean };
export type MenuAt = { x: number; y: number; actions: Action[] };

/** The menu of a right click. */
export function Menu({ x, y, actions, close }: MenuAt & { close: () => void }) {
  const menu = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const box = menu.current as HTMLElement;
    box.style.left = `${Math.min(x, innerWidth - box.offsetWidth - 4)}px`;
    box.style.top = `${Math.min(y, innerHeight - box.offsetHeight - 4)}px`;
    box.focus();
  }, [x, y]);

  useEffect(() => {
    const leave = ({ target }: Event) => menu.current?.contains(target as Node) || close();
    const stop = new AbortController();
    for (const type of ["pointerdown", "wheel", "focusin"])
      addEventListener(type, leave, { capture: true, signal: stop.signal });
    return () => stop.abort();
  }, [close]);

  function pressed(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const items = [...event.currentTarget.querySelectorAll<HTMLElement>("button:enabled")];
    const at = items.indexOf(event.target as HTMLElement);
    if (step) items.at(at < 0 && step < 0 ? -1 : (at + step) % items.length)?.focus();
    else if (!["Enter", " ", "Tab"].includes(event.key)) close();
  }

  return (
    <div
      className="menu nokey"
      role="menu"
      tabIndex={-1}
      ref={menu}
      onKeyDown={pressed}
      onContextMenu={(event) => event.preventDefault()}
    >
      {actions.map(({ label, keys, act, isOff }) => (
        <button
          type="button"
          role="menuitem"
          key={label}
          disabled={isOff}
          onClick={() => {
            close();
            act();
          }}
        >
          {label} <small aria-hidden="true">{keys}</small>
        </button>
      ))}
    </div>
  );
}
