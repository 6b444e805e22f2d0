import {
  BaseEdge,
  type Connection,
  type Edge,
  type EdgeProps,
  EdgeToolbar,
  getBezierPath,
} from "@xyflow/react";
import { change } from "../document";
import { remove } from "../edits";
import { IconButton } from "../Icon";
import { colourOf, outputAt, sourcesOf } from "../ports";
import type { End, Part } from "../types";
import { handleId } from "./PartNode";

export const endAt = (id: string, handle?: string | null): End => ({ id, port: handle?.slice(1) ?? "" });

export function endsOf(wire: Edge | Connection) {
  return { from: endAt(wire.source, wire.sourceHandle), to: endAt(wire.target, wire.targetHandle) };
}

export function edgesOf(parts: Part[]): Edge[] {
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

export const removeWire = (wire: Edge | Connection) => change(() => remove([], [endsOf(wire)]));

/** A wire that has been clicked has a button that removes it. */
export function Wire(props: EdgeProps) {
  const { id, source, target, sourceHandleId: sourceHandle, targetHandleId: targetHandle } = props;
  const [path, x, y] = getBezierPath(props);
  return (
    <>
      <BaseEdge path={path} style={props.style} />
      {props.selected && (
        <EdgeToolbar edgeId={id} x={x} y={y} isVisible className="unwire nopan">
          <IconButton
            icon="close"
            label="Remove the wire"
            onClick={() => removeWire({ id, source, target, sourceHandle, targetHandle })}
          />
        </EdgeToolbar>
      )}
    </>
  );
}
