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
import { type DragEvent, useCallback, useEffect, useMemo, useState } from "react";
import { canvasActions, selectionActions, useCommands } from "../commands";
import { change } from "../document";
import { addTool, connect, place } from "../edits";
import { colourOf, fits, inputAt, outputAt, outputsOf, refusal, sourceText } from "../ports";
import { latestId } from "../selection";
import { complain, type Spot, show, state, update, useEditor } from "../store";
import type { Part } from "../types";
import { FIT, LEAST_ZOOM, NODE_WIDTH, positionOf } from "./layout";
import { type Action, Menu, type MenuAt } from "./Menu";
import { type FlowNode, PartNode } from "./PartNode";
import { useFollowRoom, useKeepInView, useTitleScale } from "./viewport";
import { edgesOf, endAt, endsOf, removeWire, Wire } from "./Wire";

export const TOOL_DRAG = "application/x-toolbox-tool";
const NODE_TYPES = { part: PartNode };
const EDGE_TYPES = { default: Wire };
const ADD_KEYS = ["Control", "Meta", "Shift"];

type Pointer = Pick<MouseEvent, "clientX" | "clientY" | "preventDefault">;

/** A node that has not changed stays the same object, and one that is being moved stays where it is. */
function nodesOf(parts: Part[], edges: Edge[], before: FlowNode[]): FlowNode[] {
  const known = new Map(before.map((node) => [node.id, node]));
  for (const part of parts) positionOf(part); // A new part without a position may move those before it.
  return parts.map((part) => {
    const old = known.get(part.id);
    const [x, y] = positionOf(part);
    const data = {
      part,
      wired: edges.flatMap((edge) => (edge.source === part.id ? endsOf(edge).from.port : [])).join(" "),
      at: `${[x, y]}`,
    };
    if (old?.data.part === part && old.data.wired === data.wired && old.data.at === data.at) return old;
    const position = old && (old.dragging || old.data.at === data.at) ? old.position : { x, y };
    return { ...old, id: part.id, type: "part", position, data, ariaLabel: part.name };
  });
}

function connectWire(wire: Connection) {
  const { from, to } = endsOf(wire);
  change(() => connect(sourceText(from), to));
}

const canConnect = (wire: Edge | Connection) => !refusal(endsOf(wire).from, endsOf(wire).to);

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
  const [menu, setMenu] = useState<MenuAt | null>(null);
  const closeMenu = useCallback(() => setMenu(null), []);
  const commands = useCommands();
  useKeepInView(nodes);
  useFollowRoom();
  useTitleScale();

  useEffect(() => {
    const wires = edgesOf(parts);
    setEdges((before) => {
      const known = new Map(before.map((edge) => [JSON.stringify(edge), edge]));
      return wires.map((edge) => known.get(JSON.stringify(edge)) ?? edge);
    });
    setNodes((before) => nodesOf(parts, wires, before));
  }, [parts]);

  // A wire stays selected only while no node is, so that Delete never takes one that was forgotten.
  useEffect(() => {
    if (selection.length)
      setEdges((all) => all.map((edge) => (edge.selected ? { ...edge, selected: false } : edge)));
  }, [selection]);

  // The store alone says what is selected, so the canvas cannot disagree with the inspector.
  const marked = useMemo(
    () =>
      nodes.map((node) =>
        !!node.selected === selection.includes(node.id) ? node : { ...node, selected: !node.selected },
      ),
    [nodes, selection],
  );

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
      const moves = changes
        .applyTo(flow.getNodes())
        .filter(({ position, data }) => data.at !== `${[Math.round(position.x), Math.round(position.y)]}`);
      change(() => place(moves.map(({ id, position }) => [latestId(id), [position.x, position.y]])));
    },
    [flow],
  );
  const onEdgesChange: OnEdgesChange = useCallback(
    (changes) => setEdges((before) => changes.applyTo(before)),
    [],
  );

  const spotAt = useCallback(
    ({ clientX, clientY }: { clientX: number; clientY: number }, left = 0): Spot => {
      const { x, y } = flow.screenToFlowPosition({ x: clientX, y: clientY });
      return () => [x - left, y - 24];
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
          ...(isForward ? { at: spotAt(event), from: start } : { at: spotAt(event, NODE_WIDTH), to: start }),
        });
      }
    },
    [spotAt],
  );

  function openMenu(event: Pointer, actions: Action[]) {
    event.preventDefault();
    setMenu({ x: event.clientX, y: event.clientY, actions });
  }

  function dropTool(event: DragEvent) {
    const tool = event.dataTransfer.getData(TOOL_DRAG);
    const at = spotAt(event, 40);
    event.preventDefault();
    if (tool) change(() => addTool(tool, { at }));
  }

  return (
    <>
      <ReactFlow
        nodes={marked}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodesChange={onNodesChange}
        onEdgesChange={onEdgesChange}
        onConnect={connectWire}
        onConnectStart={(_, { nodeId, handleId, handleType: type }) => {
          const kind = (type === "source" ? outputAt : inputAt)(endAt(nodeId ?? "", handleId))?.kind;
          setHeld(kind && type ? { kind, type } : null);
        }}
        onConnectEnd={onConnectEnd}
        isValidConnection={canConnect}
        onNodeContextMenu={(event, { id }) => {
          if (!selection.includes(id)) update({ selection: [id] });
          openMenu(event, selectionActions(commands));
        }}
        onSelectionContextMenu={(event) => openMenu(event, selectionActions(commands))}
        onEdgeContextMenu={(event, wire) =>
          openMenu(event, [{ label: "Remove the wire", act: () => removeWire(wire) }])
        }
        onPaneContextMenu={(event) => openMenu(event, canvasActions(commands, spotAt(event)))}
        onDragOver={(event) => event.preventDefault()}
        onDrop={dropTool}
        onDoubleClick={(event) =>
          (event.target as Element).classList.contains("react-flow__pane") &&
          show({ type: "quick", at: spotAt(event) })
        }
        deleteKeyCode={null}
        multiSelectionKeyCode={ADD_KEYS}
        forceColorMode={theme}
        zoomOnDoubleClick={false}
        connectOnClick={false}
        connectionRadius={14}
        minZoom={LEAST_ZOOM}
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
      {menu && <Menu {...menu} close={closeMenu} />}
    </>
  );
}
