"""The content of `run.json`: what ran, on which files and software, and how long each part took."""

import json
import platform
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from toolbox.base.paths import Url
from toolbox.base.versions import list_versions
from toolbox.graph import FORMAT
from toolbox.graph.parts import Output, Source, map_leaves
from toolbox.io.one_pass import Journal
from toolbox.parallel import cluster, threads
from toolbox.registry.args import as_plain
from toolbox.run.session import Result, Session
from toolbox.values import Deferred


def run_record(
    session: Session, started: float, journal: Journal, cached: Sequence[Output]
) -> dict[str, Any]:
    plan = session.plan
    needed = session.upstream(output.source.name for output in plan.outputs)

    def describe_effort(name: str) -> dict[str, Any]:
        key = session.keys[name]
        result, has_run = session.results.get(key, Result()), key in session.computed
        later = [value.seconds for value in result.outputs.values() if isinstance(value, Deferred)]
        return {
            "state": "cached" if not has_run else "partly cached" if result.cached else "computed",
            "seconds": round(result.seconds + sum(later), 3) if has_run else 0.0,
            "block_seconds": round(journal.seconds.get(key, 0.0), 3),
            "notes": list(dict.fromkeys(note.text for note in result.notes)),
        }

    inputs = {
        name: {given.kind.name: map_leaves(_place, given.source), **given.options}
        for name, given in plan.inputs.items()
    }
    nodes = {
        name: {
            "tool": node.tool.id,
            "inputs": {port: map_leaves(_format_wire, wire) for port, wire in node.wires.items()},
            "settings": as_plain(node.settings),
        }
        for name, node in plan.nodes.items()
    }
    outputs = {
        str(output.file): {
            "from": _format_wire(output.source),
            **output.options.model_dump(exclude_defaults=True),
        }
        for output in plan.outputs
    }
    return {
        "format": 1,
        "file": plan.document.path.name,
        "started": datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        "seconds": round(time.time() - started, 3),
        "threads": threads.count_threads(),
        "dask": cluster.is_used(),
        "versions": {"python": platform.python_version(), **list_versions()},
        "graph": {"format": FORMAT, "inputs": inputs, "nodes": nodes, "outputs": outputs},
        "inputs": {
            n: {"fingerprints": session.keys.fingerprints[n], **describe_effort(n)}
            for n in needed
            if n in inputs
        },
        "nodes": {
            name: {
                "tool": node.tool.id,
                "settings": _list_defaults(node) | nodes[name]["settings"],
                **describe_effort(name),
            }
            for name, node in plan.nodes.items()
            if name in needed
        },
        "outputs": {str(o.file): "cached" if o in cached else "computed" for o in plan.outputs},
        "blocks": {"computed": journal.computed, "resumed": journal.resumed},
    }


def is_run_record(path: Path) -> bool:
    with suppress(OSError, ValueError):
        content = json.loads(path.read_bytes())
        return isinstance(content, dict) and {"format", "graph", "versions", "blocks"} <= content.keys()
    return False


def _list_defaults(node: Any) -> dict[str, Any]:
    fields = node.tool.args.specialise(node.settings).model_fields
    return {name: fields[name].default for name in node.tool.settings if not fields[name].is_required()}


def _place(item: Any) -> str:
    if isinstance(item, Path):
        return str(item.absolute())
    return str(item) if isinstance(item, Url) else "(in memory)"


def _format_wire(source: Source) -> str:
    return f"{source.name}.{source.output}" if source.output else source.name
