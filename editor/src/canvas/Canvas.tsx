import {
  Background,
  type Connection,
  Controls,
  type Edge,
  MiniMap,
  type OnConnectEnd,
  type OnEdgesChange,
  type OnNodesChange,
  ReactFlow,
  useReactFlow,
} from "@xyflow/react";
import { type DragEvent, useCallback, useEffect, useRef, useState } from "react";
import { change } from "../document";
import { addTool, connect, place, remove } from "../edits";
import { colourOf, fits, inputAt, outputAt, outputsOf, refusal, sourcesOf, sourceText } from "../ports";
import { complain, show, state, update, useEditor } from "../store";
import type { End, Part, Point } from "../types";
import { arranged, FIT, NODE_WIDTH } from "./layout";
import { type FlowNode, handleId, PartNode } from "./PartNode";

export const TOOL_DRAG = "application/x-toolbox-tool";
const NODE_TYPES = { part: PartNode };
const DELETE_KEYS = ["Delete", "Backspace"];
const ADD_KEYS = ["Control", "Meta", "Shift"];

const endAt = (id: string, handle?: string | null): End => ({ id, port: handle?.slice(1) ?? "" });

function endsOf(wire: Edge | Connection) {
  return { from: endAt(wire.source, wire.sourceHandle), to: endAt(wire.target, wire.targetHandle) };
}

function edgesOf(parts: Part[]): Edge[] {
  return parts.flatMap((part) =>
    Object.keys(part.wires).flatMap((port) =>
      sourcesOf(part, port).flatMap((from, position) => {
        const kind = outputAt(from)?.kind;
        const ends = {
          source: from.id,
          sourceHandle: handleId(from.port),
          target: part.id,
          targetHandle: handleId(port),
        };
        return kind
          ? [{ id: JSON.stringify([part.id, port, position]), ...ends, style: { stroke: colourOf(kind) } }]
          : [];
      }),
    ),
  );
}

/** A node that has not changed stays the same object, and one without a saved position stays where it is. */
function nodesOf(parts: Part[], edges: Edge[], before: FlowNode[]): FlowNode[] {
  const known = new Map(before.map((node) => [node.id, node]));
  const automatic = parts.some((part) => !part.position && !known.has(part.id)) ? arranged(parts) : undefined;
  return parts.map((part) => {
    const old = known.get(part.id);
    const wired = edges.flatMap((edge) => (edge.source === part.id ? endsOf(edge).from.port : [])).join(" ");
    if (old?.data.part === part && old.data.wired === wired) return old;
    const hasMoved = !old || (!old.dragging && `${old.data.part.position}` !== `${part.position}`);
    const [x, y] = part.position ?? automatic?.get(part.id) ?? arranged(parts).get(part.id) ?? [0, 0];
    const position = hasMoved ? { x, y } : old.position;
    return { ...old, id: part.id, type: "part", position, data: { part, wired }, ariaLabel: part.name };
  });
}

function connectWire(wire: Connection) {
  const { from, to } = endsOf(wire);
  change(() => connect(sourceText(from), to));
}

const canConnect = (wire: Edge | Connection) => !refusal(endsOf(wire).from, endsOf(wire).to);

async function deleteParts({ nodes, edges }: { nodes: FlowNode[]; edges: Edge[] }) {
  change(() =>
    remove(
      nodes.map((node) => node.id),
      edges.map(endsOf),
    ),
  );
  return false;
}

const miniColour = ({ data: { part } }: FlowNode) =>
  part.problems.length ? "var(--bad)" : colourOf(outputsOf(part)[0]?.kind ?? "file");

/** The ports that the wire in hand does not fit fade. */
function Fading({ held }: { held: { kind: string; type: string } }) {
  const unfit = Object.keys(state().registry.kinds).filter(
    (kind) => !(held.type === "source" ? fits(held.kind, kind) : fits(kind, held.kind)),
  );
  const other = held.type === "source" ? "target" : "source";
  return (
    <style>
      {unfit.map((kind) => `.${other}[data-kind="${CSS.escape(kind)}"] { opacity: 0.15 }`).join("\n")}
    </style>
  );
}

export function Canvas() {
  const parts = useEditor((now) => now.view.parts);
  const selection = useEditor((now) => now.selection);
  const theme = useEditor((now) => now.theme);
  const flow = useReactFlow<FlowNode>();
  const [edges, setEdges] = useState(() => edgesOf(parts));
  const [nodes, setNodes] = useState(() => nodesOf(parts, edges, []));
  const [held, setHeld] = useState<{ kind: string; type: string } | null>(null);
  const fitsAtFirst = useRef(parts.length > 0).current;

  useEffect(() => {
    const wires = edgesOf(parts);
    setEdges((before) => {
      const known = new Map(before.map((edge) => [JSON.stringify(edge), edge]));
      return wires.map((edge) => known.get(JSON.stringify(edge)) ?? edge);
    });
    setNodes((before) => nodesOf(parts, wires, before));
  }, [parts]);

  useEffect(() => {
    const marked = (node: FlowNode) =>
      !!node.selected === selection.includes(node.id) ? node : { ...node, selected: !node.selected };
    setNodes((before) => before.map(marked));
  }, [selection]);

  // The preview takes half of the canvas, so the node that it shows moves into the other half.
  const hasPreview = useEditor((now) => now.preview !== null);
  useEffect(() => {
    const node = hasPreview && flow.getNode(state().preview?.id ?? "");
    const canvas = document.querySelector(".react-flow") as Element;
    if (!node) return;
    const viewport = flow.getViewport();
    const middle = (node.position.y + (node.measured?.height ?? 0) / 2) * viewport.zoom;
    flow.setViewport({ ...viewport, y: canvas.clientHeight / 2 - middle });
  }, [hasPreview, flow]);

  const onNodesChange: OnNodesChange<FlowNode> = useCallback(
    (changes) => {
      setNodes((before) => changes.applyTo(before));
      const all = [...changes];
      const picks = all.filter((each) => each.type === "select");
      if (picks.length) {
        const others = state().selection.filter((id) => !picks.some((pick) => pick.id === id));
        update({ selection: [...others, ...picks.flatMap((pick) => (pick.selected ? pick.id : []))] });
      }
      if (!all.some((each) => each.type === "position" && !each.dragging)) return;
      // Parts that were placed automatically are pinned with the moved ones, so that they stay.
      const moves = changes
        .applyTo(flow.getNodes())
        .filter(
          ({ position, data }) =>
            `${data.part.position}` !== `${[Math.round(position.x), Math.round(position.y)]}`,
        );
      change(() => moves.map(({ id, position }) => place(id, [position.x, position.y])));
    },
    [flow],
  );
  const onEdgesChange: OnEdgesChange = useCallback(
    (changes) => setEdges((before) => changes.applyTo(before)),
    [],
  );

  const pointAt = useCallback(
    ({ clientX, clientY }: { clientX: number; clientY: number }, left = 0): Point => {
      const { x, y } = flow.screenToFlowPosition({ x: clientX, y: clientY });
      return [x - left, y - 24];
    },
    [flow],
  );

  const onConnectEnd: OnConnectEnd = useCallback(
    (event, { isValid, fromHandle, toHandle }) => {
      setHeld(null);
      if (isValid || !fromHandle) return;
      const start = endAt(fromHandle.nodeId, fromHandle.id);
      const isForward = fromHandle.type === "source";
      if (toHandle) {
        const end = endAt(toHandle.nodeId, toHandle.id);
        if (toHandle.type !== fromHandle.type)
          complain(isForward ? refusal(start, end) : refusal(end, start));
        else if (JSON.stringify(start) !== JSON.stringify(end))
          complain("A wire runs from an output to an input.");
      } else if ("clientX" in event && (event.target as Element).classList.contains("react-flow__pane")) {
        show({
          type: "quick",
          ...(isForward
            ? { at: pointAt(event), from: start }
            : { at: pointAt(event, NODE_WIDTH), to: start }),
        });
      }
    },
    [pointAt],
  );

  function dropTool(event: DragEvent) {
    const tool = event.dataTransfer.getData(TOOL_DRAG);
    const at = pointAt(event, 40);
    event.preventDefault();
    if (tool) change(() => addTool(tool, { at }));
  }

  return (
    <ReactFlow
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      onNodesChange={onNodesChange}
      onEdgesChange={onEdgesChange}
      onConnect={connectWire}
      onConnectStart={(_, { nodeId, handleId, handleType: type }) => {
        const kind = (type === "source" ? outputAt : inputAt)(endAt(nodeId ?? "", handleId))?.kind;
        setHeld(kind && type ? { kind, type } : null);
      }}
      onConnectEnd={onConnectEnd}
      isValidConnection={canConnect}
      onBeforeDelete={deleteParts}
      onDragOver={(event) => event.preventDefault()}
      onDrop={dropTool}
      onDoubleClick={(event) =>
        (event.target as Element).classList.contains("react-flow__pane") &&
        show({ type: "quick", at: pointAt(event) })
      }
      deleteKeyCode={DELETE_KEYS}
      multiSelectionKeyCode={ADD_KEYS}
      forceColorMode={theme}
      zoomOnDoubleClick={false}
      connectOnClick={false}
      connectionRadius={14}
      minZoom={0.08}
      fitView={fitsAtFirst}
      fitViewOptions={FIT}
    >
      {held && <Fading held={held} />}
      <Background gap={22} />
      <Controls showInteractive={false} orientation="horizontal" fitViewOptions={FIT} />
      {nodes.length > 0 && (
        <MiniMap<FlowNode> pannable zoomable nodeColor={miniColour} style={{ width: 150, height: 92 }} />
      )}
      {!nodes.length && (
        <p className="empty">
          <strong>An empty graph</strong>Add your data, then drag a wire from it to see the tools that fit.
        </p>
      )}
    </ReactFlow>
  );
}
