"""Chooses what a run shows when it ends: a prediction before other maps, and a map before other values."""

from collections.abc import Sequence
from contextlib import suppress

from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.graph.parts import Output, Source
from toolbox.io.formats import GEOTIFF, PICTURE
from toolbox.io.raster import sidecars
from toolbox.io.raster.opening import read_stack
from toolbox.run.delivery import Delivery
from toolbox.run.session import Session
from toolbox.values import Map, Stack
from toolbox.values.base import is_ready


def find_main_output(delivery: Delivery) -> Source | None:
    """Of equals, the first in the file. What is no map is shown only if that takes no more work."""
    session, plan = delivery.session, delivery.plan

    def rank(output: Output) -> tuple[bool, bool]:
        return _has_support(delivery, output), plan.kind_of(output.source).declared_as is Map

    def is_at_hand(source: Source) -> bool:
        result = session.results.get(session.keys[source.name])
        return (
            result is not None and source.output in result.outputs and is_ready(result.outputs[source.output])
        )

    maps = [output for output in plan.outputs if plan.kind_of(output.source).declared_as in (Map, Stack)]
    best = max(maps, key=rank) if len(maps) > 1 else next(iter(maps), None)
    return best.source if best else next(filter(is_at_hand, (o.source for o in plan.outputs)), None)


def _has_support(delivery: Delivery, output: Output) -> bool:
    """The files tell it, as an output from the cache has no value in memory."""
    path = delivery.folder / output.file
    if path.suffix.lower() in (*GEOTIFF, *PICTURE):
        return sidecars.make_sidecar_path(path, sidecars.STATES) in delivery.saved[str(output.file)]
    with suppress(ToolboxError), feedback.silence_notes():
        return read_stack(path).support is not None
    return False


def find_main_map(session: Session, names: Sequence[str]) -> Source | None:
    """Among the maps of nodes that have run. Of equals, the first output of the last node."""
    maps = {
        Source(name, output): value
        for name in reversed(names)
        if name in session.plan.nodes
        for output, value in session.results[session.keys[name]].outputs.items()
        if isinstance(value, Map | Stack)
    }
    return max(maps, key=lambda source: bool(maps[source].support), default=None)
