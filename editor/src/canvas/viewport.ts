/** Which part of the canvas is in view. */

import { type Rect, useReactFlow, useViewportStore } from "@xyflow/react";
import { useLayoutEffect, useRef } from "react";
import { latestId } from "../selection";
import { boundsOf, FIT } from "./layout";
import type { FlowNode } from "./PartNode";

type Flow = ReturnType<typeof useReactFlow<FlowNode>>;

const MARGIN = 16;

/** In the graph's own coordinates. `below` is how many pixels to leave for the controls at the bottom. */
export function visibleArea(flow: Flow, below = 0): Rect {
  const canvas = document.querySelector(".react-flow") as Element;
  const { x, y, zoom } = flow.getViewport();
  const [width, height] = [canvas.clientWidth - 2 * MARGIN, canvas.clientHeight - 2 * MARGIN - below];
  return { x: (MARGIN - x) / zoom, y: (MARGIN - y) / zoom, width: width / zoom, height: height / zoom };
}

/** Pans no further than it must, and zooms out only if the nodes do not fit. */
function reveal(flow: Flow, nodes: FlowNode[]) {
  const box = boundsOf(
    nodes.map(({ position, measured }) => ({ width: 0, height: 0, ...position, ...measured })),
  );
  const view = visibleArea(flow);
  const { x, y, zoom } = flow.getViewport();
  if (box.width > view.width || box.height > view.height) return flow.fitView({ ...FIT, nodes });
  const shift = (start: number, length: number, from: number, room: number) =>
    zoom * (Math.max(0, from - start) - Math.max(0, start + length - from - room));
  flow.setViewport({
    x: x + shift(box.x, box.width, view.x, view.width),
    y: y + shift(box.y, box.height, view.y, view.height),
    zoom,
  });
}

/** Fits a graph that has just been opened, and afterwards brings each new node into view. */
export function useKeepInView(nodes: FlowNode[]) {
  const flow = useReactFlow<FlowNode>();
  const seen = useRef<Set<string>>(null);
  useLayoutEffect(() => {
    if (!nodes.every((node) => node.measured?.width)) return;
    const before = seen.current && new Set([...seen.current].map(latestId));
    const fresh = nodes.filter((node) => !before?.has(node.id));
    seen.current = new Set(nodes.map((node) => node.id));
    if (before) fresh.length && reveal(flow, fresh);
    else if (nodes.length) flow.fitView(FIT);
    else flow.setViewport({ x: 0, y: 0, zoom: 1 });
  }, [nodes, flow]);
}

/** Below this zoom the details of a node cannot be read, so its title takes their room. */
const FAR = 0.6;

/** Tells the style sheet the zoom, so that titles keep their size on screen. */
export function useTitleScale() {
  const zoom = useViewportStore((now) => now.transform[2]);
  useLayoutEffect(() => {
    const canvas = document.querySelector(".react-flow") as HTMLElement;
    canvas.style.setProperty("--zoom", `${Math.min(1, zoom).toFixed(2)}`);
    canvas.toggleAttribute("data-far", zoom < FAR);
  }, [zoom]);
}
