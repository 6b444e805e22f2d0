"""Runs graphs in the background, one at a time, and keeps the results for previews and for the next run."""

from contextvars import copy_context
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from toolbox.editor.runs.job import Job, describe_notes
from toolbox.errors import ToolboxError
from toolbox.graph.parts import Source
from toolbox.run.delivery import Delivery
from toolbox.run.session import Result, Session
from toolbox.values import resolve
from toolbox.values.base import is_ready

_SPARE_RESULTS = 20  # beyond the graph's own, so that undoing an edit costs nothing


class Runner:
    def __init__(self) -> None:
        self.results: dict[str, Result] = {}
        self._jobs: dict[Path, Job] = {}
        """The last job of each graph, in the order of their starts."""
        self._starting = Lock()

    def start(self, session: Session, target: Source | None) -> None:
        """Runs up to `target`; or else what the outputs need, and saves them."""
        _refuse_problems(session, target)
        graph = session.plan.document.path
        with self._starting:
            earlier = self._jobs.get(graph)
            if earlier and earlier.is_running:
                raise ToolboxError("a run is in progress. Wait for it, or cancel it.")
            ahead = [job for job in self._jobs.values() if job.is_running]
            needed = {
                key for each in (session, *(job.session for job in ahead)) for key in each.keys.values()
            }
            for key in [key for key in list(self.results) if key not in needed][:-_SPARE_RESULTS]:
                del self.results[key]
            self._jobs.pop(graph, None)
            job = self._jobs[graph] = Job(session, target, earlier)
        Thread(target=copy_context().run, args=(job.run, ahead), daemon=True).start()

    def job_of(self, graph: Path | None) -> Job | None:
        """The last job of that graph, or else of any."""
        return self._jobs.get(graph) if graph else next(reversed(list(self._jobs.values())), None)

    def status(self, graph: Path | None, patience: float = 0) -> dict[str, Any]:
        """It waits so many seconds for a running job to end."""
        job = self.job_of(graph)
        if job:
            job.ended.wait(patience)
        # The state is read first, so that a job which has ended comes with all its results.
        found = job.describe() if job else {"state": "idle", "message": "", "seconds": 0, "files": []}
        parts = {key: _describe(result) for key, result in list(self.results.items())}
        for key, state in (job.find_states() if job else {}).items():
            parts[key] = {"notes": [], **parts.get(key, {}), **state}
        return found | {"parts": parts}

    def get_ready_value(self, key: str, output: str | None) -> Any:
        """None unless it is computed. Asking for a preview never starts a fit."""
        value = self.results[key].outputs.get(output) if key in self.results else None
        return resolve(value) if is_ready(value) else None


def _refuse_problems(session: Session, target: Source | None) -> None:
    plan = session.plan
    if target is None:
        plan.document.raise_problems()
        Delivery(session, plan.default_folder).check_targets()
    elif target.name not in session.keys:
        needed = {target.name, *session.upstream([target.name])}
        own = [p.text for p in plan.document.problems if needed & set(p.key[1:2])]
        raise ToolboxError(
            "\n".join(own or [p.text for p in plan.document.problems]) or f'there is no "{target.name}".'
        )


def _describe(result: Result) -> dict[str, Any]:
    """A result without outputs has only the notes that a cached one after it has brought back."""
    return {
        "state": "cached" if result.outputs else None,
        **({"seconds": result.seconds} if result.is_whole else {}),
        "ready": [name or "" for name, value in list(result.outputs.items()) if is_ready(value)],
        "notes": describe_notes(result.notes),
    }
