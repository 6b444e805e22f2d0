/** What the toolbar and the keyboard can both do. */

import { useReactFlow } from "@xyflow/react";
import { useEffect, useMemo } from "react";
import { arranged, FIT, NODE_WIDTH } from "./canvas/layout";
import type { FlowNode } from "./canvas/PartNode";
import { change, redo, save, undo } from "./document";
import { paste, place, remove } from "./edits";
import { cancel, run } from "./running";
import { show, state, update } from "./store";
import type { Part, Point } from "./types";

let pasted = 0;

export function useCommands() {
  const flow = useReactFlow<FlowNode>();
  return useMemo(() => {
    /** A place in view that no node covers. */
    function freeSpot(across = 0.4): Point {
      const box = (document.querySelector(".react-flow") as Element).getBoundingClientRect();
      const spot = flow.screenToFlowPosition({ x: box.left + box.width * across, y: box.top + 40 });
      while (flow.getIntersectingNodes({ ...spot, width: NODE_WIDTH, height: 120 }).length) spot.y += 30;
      return [spot.x, spot.y + 10];
    }

    function copy() {
      const chosen = flow.getNodes().filter((node) => node.selected);
      const parts = chosen.map(({ data, position }) => ({
        ...data.part,
        position: [position.x, position.y],
      }));
      if (parts.length) localStorage.setItem("copied", JSON.stringify(parts));
      pasted = 0;
    }

    return {
      freeSpot,
      copy,
      cut() {
        copy();
        change(() => remove(state().selection));
      },
      paste: () =>
        change(() => paste(JSON.parse(localStorage.getItem("copied") ?? "[]") as Part[], 40 * ++pasted)),
      quickAdd: () => show({ type: "quick", at: freeSpot() }),
      addData: () => show({ type: "data", at: freeSpot(0.04) }),
      async arrange() {
        await change(() => [...arranged(state().view.parts)].map(([id, at]) => place(id, at)));
        setTimeout(() => flow.fitView({ ...FIT, duration: 250 }), 50);
      },
      fit: () => flow.fitView({ ...FIT, duration: 250 }),
    };
  }, [flow]);
}

type Commands = ReturnType<typeof useCommands>;

/** Keys, what they do, and whether they also work while typing. */
export const SHORTCUTS: [string, string, (commands: Commands) => unknown, boolean?][] = [
  ["Ctrl+Enter", "Run all", () => run(), true],
  ["Ctrl+S", "Save", () => save(), true],
  ["Ctrl+K", "Add a tool", (commands) => commands.quickAdd(), true],
  ["Ctrl+O", "Add data", (commands) => commands.addData(), true],
  ["Ctrl+Z", "Undo", undo],
  ["Ctrl+Shift+Z", "Redo", redo],
  ["Ctrl+Y", "Redo", redo],
  ["Ctrl+C", "Copy", (commands) => commands.copy()],
  ["Ctrl+X", "Cut", (commands) => commands.cut()],
  ["Ctrl+V", "Paste", (commands) => commands.paste()],
  ["Ctrl+A", "Select all", () => update({ selection: state().view.parts.map((part) => part.id) })],
  [
    "R",
    "Run to the selected node",
    () => state().selection[0] && run({ id: state().selection[0] as string, port: "" }),
  ],
  ["L", "Arrange the nodes", (commands) => commands.arrange()],
  ["F", "Fit the graph in view", (commands) => commands.fit()],
  ["Ctrl+.", "Cancel the run", cancel, true],
];

export function useShortcuts() {
  const commands = useCommands();
  useEffect(() => {
    function pressed(event: KeyboardEvent) {
      const target = event.target as HTMLElement;
      const keys = `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${event.shiftKey ? "Shift+" : ""}${event.key}`;
      const [, , act, whileTyping] =
        SHORTCUTS.find(([each]) => each.toLowerCase() === keys.toLowerCase()) ?? [];
      const isTyping =
        target.matches("input, textarea, select") || (keys === "Ctrl+c" && !!getSelection()?.toString());
      if (!act || event.altKey || state().dialog || !state().path || (isTyping && !whileTyping)) return;
      event.preventDefault();
      if (isTyping) target.blur(); // which sends what was typed
      act(commands);
    }
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  }, [commands]);
}
