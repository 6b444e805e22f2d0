/** Which part of the canvas is in view. */

import { getViewportForBounds, type Rect, useReactFlow, useViewportStore } from "@xyflow/react";
import { useEffect, useLayoutEffect, useRef } from "react";
import { latestId } from "../selection";
import { state } from "../store";
import { boundsOf, FIT, LEAST_ZOOM } from "./layout";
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

function boxAround(nodes: FlowNode[]): Rect {
  return boundsOf(nodes.map(({ position, measured }) => ({ width: 0, height: 0, ...position, ...measured })));
}

/** Pans no further than it must, and zooms out only if the nodes do not fit. */
function reveal(flow: Flow, nodes: FlowNode[]) {
  const box = boxAround(nodes);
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

/** In pixels. A graph still counts as fitted when a node has grown by a problem or an output. */
const SLACK = 40;

/**
 * The preview, a banner or the window changes the room of the canvas. A graph that was wholly in view stays
 * so, and else the node that the preview shows does.
 */
export function useFollowRoom() {
  const flow = useReactFlow<FlowNode>();
  useEffect(() => {
    const canvas = document.querySelector(".react-flow") as Element;
    let room = canvas.getBoundingClientRect();

    function follow() {
      const before = room;
      room = canvas.getBoundingClientRect();
      const nodes = flow.getNodes();
      if (!nodes.length || (room.width === before.width && room.height === before.height)) return;
      const { x, y, zoom } = flow.getViewport();
      const box = boxAround(nodes);
      const fitTo = ({ width, height }: DOMRect) =>
        getViewportForBounds(box, width, height, LEAST_ZOOM, FIT.maxZoom, FIT.padding);
      const liesIn = ({ width, height }: DOMRect, slack: number) =>
        Math.min(x + box.x * zoom, y + box.y * zoom) >= -slack &&
        x + (box.x + box.width) * zoom <= width + slack &&
        y + (box.y + box.height) * zoom <= height + slack;
      const fitted = fitTo(before);
      const wasFitted = Math.hypot(fitted.x - x, fitted.y - y, (fitted.zoom - zoom) * box.width) < SLACK;
      const shown = nodes.filter(({ id }) => id === state().preview?.id);
      if (wasFitted || (liesIn(before, SLACK) && !liesIn(room, 0))) flow.setViewport(fitTo(room));
      else if (shown.length && room.height < before.height) reveal(flow, shown);
    }

    const resizing = new ResizeObserver(follow);
    resizing.observe(canvas);
    return () => resizing.disconnect();
  }, [flow]);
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
