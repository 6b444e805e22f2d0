"""Runs a graph in the background, and keeps the results for previews and for the next run."""

import logging
import time
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import Any

from toolbox import feedback
from toolbox.cache import Cache, using
from toolbox.delivery import Delivery
from toolbox.errors import ToolboxError
from toolbox.graph.parts import Source
from toolbox.keys import code_version
from toolbox.session import Result, Session
from toolbox.values import resolved
from toolbox.values.base import is_ready

_SPARE_RESULTS = 20  # beyond the graph's own, so that undoing an edit costs nothing
_SAVING = "/"


@dataclass
class _Job:
    watcher: feedback.Watcher = field(default_factory=feedback.Watcher)
    current: str | None = None
    """The key of the part that is running, or `_SAVING`."""
    computed: list[str] = field(default_factory=list)
    state: str = "running"
    message: str = ""
    files: list[Path] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)
    seconds: float = 0.0
    ended: Event = field(default_factory=Event)


class Runner:
    def __init__(self) -> None:
        self.results: dict[str, Result] = {}
        self._job = _Job(state="idle")

    def start(self, session: Session, target: Source | None) -> None:
        """Runs up to `target`; or everything, and then saves the outputs."""
        if self._job.state == "running":
            raise ToolboxError("a run is in progress. Wait for it, or cancel it.")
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
        for key in [key for key in self.results if key not in session.keys.values()][:-_SPARE_RESULTS]:
            del self.results[key]
        self._job = _Job()
        Thread(target=copy_context().run, args=(self._run, self._job, session, target), daemon=True).start()

    def cancel(self) -> None:
        """The job is over for the page at once. Its thread stops at its next checkpoint."""
        if self._job.state == "running":
            self._job.watcher.is_cancelled = True
            self._job.state = "cancelled"
            self._job.ended.set()

    def status(self, patience: float = 0) -> dict[str, Any]:
        """It waits so many seconds for a running job to end."""
        job = self._job
        if job.state == "running":
            job.ended.wait(patience)
        parts = {
            key: {
                "state": "done" if key in job.computed and not result.cached else "cached",
                "seconds": result.seconds,
                "ready": [name or "" for name, value in result.outputs.items() if is_ready(value)],
                "notes": [
                    {"text": note.text, "warning": note.is_warning} for note in dict.fromkeys(result.notes)
                ],
            }
            for key, result in list(self.results.items())
            if result.outputs
        }
        if job.current and job.state in ("running", "failed"):
            parts[job.current] = {
                "notes": [],
                **parts.get(job.current, {}),
                "state": job.state,
                "message": job.message,
            }
        return {
            "state": job.state,
            "message": job.message,
            "seconds": job.seconds or time.perf_counter() - job.started,
            "progress": job.watcher.progress() if job.state == "running" else None,
            "files": job.files,
            "parts": parts,
        }

    def ready_value(self, key: str, output: str | None) -> Any:
        """None unless it is computed. Asking for a preview never starts a fit."""
        value = self.results[key].outputs.get(output) if key in self.results else None
        return resolved(value) if is_ready(value) else None

    def _run(self, job: _Job, session: Session, target: Source | None) -> None:
        def starting(name: str) -> None:
            job.current = session.keys[name]
            job.computed.append(job.current)

        plan, state = session.plan, "failed"
        try:
            with feedback.watched(job.watcher), using(Cache(code_version())):
                wanted: Sequence[str] = [target.name] if target else list(session.keys)
                session.compute(map(Source, session.upstream(wanted)), starting)
                if target and target.output:
                    job.current = session.keys[target.name]
                    resolved(session.value(target, plan.nodes[target.name]))
                    session.keep([target.name])
                elif not target and plan.outputs:
                    job.current = _SAVING
                    job.files = Delivery(session, plan.default_folder).carry_out()
            state = "done"
        except feedback.Cancelled:
            state = "cancelled"
        except ToolboxError as error:
            job.message = str(error)
        except Exception as error:
            logging.getLogger("toolbox").exception("A tool failed")
            job.message = f"A fault in the toolbox or a plug-in: {error!r}. The terminal has the details."
        job.seconds, job.state = time.perf_counter() - job.started, state
        job.ended.set()
