/** What the toolbar, the menus and the keyboard can all do. */

import { type Rect, useReactFlow } from "@xyflow/react";
import { useEffect, useMemo } from "react";
import { arranged, FIT, findRoom, newSize } from "./canvas/layout";
import type { Action } from "./canvas/Menu";
import type { FlowNode } from "./canvas/PartNode";
import { visibleArea } from "./canvas/viewport";
import { endsOf } from "./canvas/Wire";
import { copyParts, duplicateParts, hasCopied, pasteParts } from "./clipboard";
import { change, redo, save, undo } from "./document";
import { place, remove, unwire } from "./edits";
import { cancel, run } from "./running";
import { latestId } from "./selection";
import { type Spot, show, state, update } from "./store";
import type { Point } from "./types";

const CONTROLS_HEIGHT = 100;

export function useCommands() {
  const flow = useReactFlow<FlowNode>();
  return useMemo(() => {
    /** A place in view that no node covers, near this share of the width. */
    const freeSpot =
      (across = 0.4): Spot =>
      (tool) =>
        findRoom(visibleArea(flow, CONTROLS_HEIGHT), newSize(tool), across);

    function roomBeside(copied: Rect): Point {
      const view = visibleArea(flow, CONTROLS_HEIGHT);
      return findRoom(view, copied, Math.min(0.7, Math.max(0, (copied.x - view.x) / view.width)));
    }

    // A command is for what is selected when it is given, though it may have to wait for its turn.
    function removeSelected() {
      const { selection } = state();
      const wires = flow.getEdges().filter((edge) => edge.selected);
      return change(() => remove(selection.map(latestId), wires.map(endsOf)));
    }

    return {
      freeSpot,
      remove: removeSelected,
      copy: () => copyParts(state().selection),
      cut() {
        copyParts(state().selection);
        removeSelected();
      },
      paste: (at?: Spot) => pasteParts(at ? () => at() : roomBeside),
      duplicate: () => duplicateParts(state().selection, roomBeside),
      unwire() {
        const { selection } = state();
        change(() => unwire(selection.map(latestId)));
      },
      selectAll: () => update({ selection: state().view.parts.map((part) => part.id) }),
      quickAdd: (at = freeSpot()) => show({ type: "quick", at }),
      addData: (at = freeSpot(0.04)) => show({ type: "data", at }),
      addFile: () => show({ type: "quick", at: freeSpot(0.9), isOutput: true }),
      async arrange() {
        await change(() => place([...arranged(state().view.parts)]));
        setTimeout(() => flow.fitView({ ...FIT, duration: 250 }), 50);
      },
      fit: () => flow.fitView({ ...FIT, duration: 250 }),
    };
  }, [flow]);
}

type Commands = ReturnType<typeof useCommands>;

export function selectionActions(commands: Commands): Action[] {
  return [
    { label: "Copy", keys: "Ctrl+C", act: commands.copy },
    { label: "Cut", keys: "Ctrl+X", act: commands.cut },
    { label: "Duplicate", keys: "Ctrl+D", act: commands.duplicate },
    { label: "Unwire", act: commands.unwire },
    { label: "Delete", keys: "Delete", act: commands.remove },
  ];
}

export function canvasActions(commands: Commands, at: Spot): Action[] {
  return [
    { label: "Paste", keys: "Ctrl+V", act: () => commands.paste(at), isOff: !hasCopied() },
    { label: "Add a tool", keys: "Ctrl+K", act: () => commands.quickAdd(at) },
    { label: "Add data", keys: "Ctrl+O", act: () => commands.addData(at) },
    { label: "Select all", keys: "Ctrl+A", act: commands.selectAll },
    { label: "Arrange", keys: "L", act: commands.arrange },
    { label: "Fit in view", keys: "F", act: commands.fit },
  ];
}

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
  ["Ctrl+D", "Duplicate", (commands) => commands.duplicate()],
  ["Ctrl+A", "Select all", (commands) => commands.selectAll()],
  [
    "R",
    "Run to the selected node",
    () => state().selection[0] && run({ id: state().selection[0] as string, port: "" }),
  ],
  ["L", "Arrange the nodes", (commands) => commands.arrange()],
  ["F", "Fit the graph in view", (commands) => commands.fit()],
  ["Ctrl+.", "Cancel the run", cancel, true],
];

/** Whether the control in focus has its own use for these keys. */
function takesKeys(target: HTMLElement, keys: string): boolean {
  if (keys === "ctrl+c" && getSelection()?.toString()) return true;
  if (target.matches("select")) return !keys.startsWith("ctrl+");
  // A setting's box that holds nothing new has nothing of its own to undo.
  const isSettled =
    target instanceof HTMLInputElement &&
    target.matches(".inspector *") &&
    target.value === target.defaultValue;
  return target.matches("input, textarea") && !(isSettled && /^ctrl.*\+[zy]$/.test(keys));
}

export function useShortcuts() {
  const commands = useCommands();
  useEffect(() => {
    // The focus is lost when its control goes, so the place of the last click or focus counts for Delete.
    let isInPanel = false;
    function entered({ target }: Event) {
      isInPanel = target instanceof Element && !!target.closest(".inspector, .preview");
    }

    function pressed(event: KeyboardEvent) {
      const target = event.target as HTMLElement;
      const keys =
        `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.shiftKey ? "shift+" : ""}${event.key}`.toLowerCase();
      const [, , shortcut, whileTyping] = SHORTCUTS.find(([each]) => each.toLowerCase() === keys) ?? [];
      const act = ["delete", "backspace"].includes(keys) && !isInPanel ? commands.remove : shortcut;
      const isTyping = takesKeys(target, keys);
      if (!act || event.altKey || state().dialog || !state().path || (isTyping && !whileTyping)) return;
      event.preventDefault();
      if (isTyping) target.blur(); // which sends what was typed
      act(commands);
    }

    const stop = new AbortController();
    for (const type of ["pointerdown", "focusin"])
      addEventListener(type, entered, { capture: true, signal: stop.signal });
    addEventListener("keydown", pressed, { signal: stop.signal });
    return () => stop.abort();
  }, [commands]);
}
