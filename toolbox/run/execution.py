"""Runs a graph: the nodes that its outputs need, then one pass that saves them all."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from toolbox.base import feedback
from toolbox.base.paths import AnyPath, expand_home
from toolbox.cache import Cache, use_cache
from toolbox.errors import ToolboxError, locate_errors
from toolbox.graph.check import Plan, make_partial_plan
from toolbox.graph.document import Document
from toolbox.io.raster.remote import remember_answers
from toolbox.io.replacing import InputFiles
from toolbox.parallel.cluster import use_cluster
from toolbox.parallel.threads import use_threads
from toolbox.run.delivery import Delivery
from toolbox.run.keys import compute_code_version
from toolbox.run.scenarios import name_scenarios
from toolbox.run.session import Result, Session


@dataclass(frozen=True, repr=False)
class Run:
    """What a run did. Printing it gives the summary."""

    files: list[Path]
    notes: list[feedback.Note]
    seconds: float

    def group_notes(self) -> list[tuple[str, list[feedback.Note]]]:
        """Group the notes under their topics. A note is kept only where it is first made."""
        first: dict[tuple[str, bool], feedback.Note] = {}
        for note in self.notes:
            first.setdefault((note.text, note.is_warning), note)
        return [(topic, list(notes)) for topic, notes in groupby(first.values(), lambda n: n.topic or "run")]

    def __repr__(self) -> str:
        lines: list[str] = []
        for topic, notes in self.group_notes():
            lines += [f"{topic}:", *(f"  {'Warning: ' if n.is_warning else ''}{n.text}" for n in notes)]
        lines.append(f"Written in {self.seconds:.1f} s:")
        return "\n".join([*lines, *(f"  {file}" for file in self.files)])


def run(
    graph: AnyPath,
    out: AnyPath | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    cache: bool = True,
    scheduler: Any = None,
) -> Run:
    """Run a graph file and save its outputs under `out`, which by default is `results` beside the file.

    `set` changes a "node.setting", or replaces an input by its name with a path or a value.
    Without `cache`, nothing of an earlier run is used. `scheduler` is a Dask client or address.
    """
    started = time.perf_counter()
    with remember_answers():
        delivery = _prepare_delivery(Document(graph), out, "", set or {}, {})
        delivery.check_targets()
        with _running(threads, cache, scheduler):
            return _run_delivery(delivery, started)


def run_each(
    graph: AnyPath,
    input: str,
    pattern: AnyPath | Iterable[Any],
    out: AnyPath | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    cache: bool = True,
    scheduler: Any = None,
) -> dict[str, Run]:
    """Run a graph with each file that matches `pattern` as its `input`, into a folder named after it.

    If `input` is a "node.setting", `pattern` lists its values, or maps the names of folders to them.
    All runs are checked first. What does not depend on the change, such as a fit, is computed once.
    """
    if input in (set or {}) and "." in input:
        raise ToolboxError(f'"{input}" is both set and given several values. Leave out one of the two.')
    results: dict[str, Result] = {}
    scenarios, prepared = name_scenarios(input, pattern), {}
    files = [] if "." in input else scenarios.values()
    document, all_files = Document(graph), InputFiles(files)
    with remember_answers():
        for name, value in scenarios.items():
            prepared[name] = _prepare_delivery(document, out, name, {**(set or {}), input: value}, results)
            prepared[name].check_targets(all_files)
        runs = {}
        with _running(threads, cache, scheduler):
            for name, delivery in prepared.items():
                for key in results.keys() - delivery.session.keys.values():
                    del results[key]
                with locate_errors(str(scenarios[name]) if files else f"{input}={name}"):
                    runs[name] = _run_delivery(delivery, time.perf_counter())
    return runs


def _prepare_delivery(
    graph: Document,
    out: AnyPath | None,
    scenario: str,
    changes: Mapping[str, Any],
    results: dict[str, Result],
) -> Delivery:
    checked = make_partial_plan(graph, changes)
    graph.raise_problems()
    if not checked.outputs:
        raise ToolboxError(f'{graph.path} has no outputs. Add one, such as "map.tif: predict.map".')
    folder = checked.default_folder if out is None else expand_home(out)
    return Delivery(Session(checked, results), folder / scenario)


def open_cache() -> Cache:
    """Open the cache for the code that is installed now."""
    return Cache(compute_code_version())


@contextmanager
def _running(threads: int | None, is_cached: bool, scheduler: Any) -> Iterator[None]:
    """Set up a run. All scenarios share one, because at its end the cache looks at each entry."""
    with (
        use_threads(threads),
        use_cluster(scheduler),
        use_cache(open_cache() if is_cached else None),
    ):
        yield


def _run_delivery(delivery: Delivery, started: float) -> Run:
    with feedback.collect_notes() as notes, delivery.session.activate():
        files = delivery.carry_out()
    return summarise(delivery.plan, files, notes, started)


def summarise(checked: Plan, files: list[Path], notes: list[feedback.Note], started: float) -> Run:
    """Put the notes in the order of the graph. `started` is a reading of `time.perf_counter`."""
    order = {name: position for position, name in enumerate([*checked.inputs, *checked.nodes])}
    notes = sorted(notes, key=lambda note: order.get(note.topic, len(order)))
    return Run(files, notes, time.perf_counter() - started)
