import dagre from "@dagrejs/dagre";
import { inputsOf, outputsOf, sourcesOf } from "../ports";
import type { Part, Point } from "../types";

export const NODE_WIDTH = 264;
export const FIT = { maxZoom: 1, padding: "24px" } as const;

/** Without the outputs that the node will not have with its present inputs and settings. */
export function shownOutputs(part: Part, wired: string[]) {
  return outputsOf(part).filter(({ name }) => !part.absent?.includes(name) || wired.includes(name));
}

function size(part: Part) {
  const rows = Math.max(inputsOf(part).length, shownOutputs(part, []).length);
  const notes = [part.note ?? "", ...part.problems].reduce(
    (sum, text) => sum + (text ? 12 + 15 * Math.ceil(text.length / 42) : 0),
    0,
  );
  return part.section === "nodes"
    ? { width: NODE_WIDTH, height: 58 + 22 * rows + notes }
    : { width: 210, height: 50 + notes };
}

/** A position for every part, from left to right. */
export function arranged(parts: Part[]): Map<string, Point> {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 22, ranksep: 56 });
  for (const part of parts) graph.setNode(part.id, size(part));
  for (const part of parts) {
    const sources = Object.keys(part.wires).flatMap((name) => sourcesOf(part, name));
    for (const { id } of sources) if (graph.hasNode(id)) graph.setEdge(id, part.id, {});
  }
  dagre.layout(graph);
  return new Map(
    parts.map((part) => {
      const { x, y, width, height } = graph.node(part.id);
      return [part.id, [x - width / 2, y - height / 2]];
    }),
  );
}
