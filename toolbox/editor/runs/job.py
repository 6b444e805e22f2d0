"""One run of one graph in the editor: its work, and what the page is told about it."""

import logging
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from toolbox.base import feedback
from toolbox.cache import use_cache
from toolbox.editor.runs.main_map import find_main_map, find_main_output
from toolbox.editor.watching import Marks, mark_files
from toolbox.errors import ToolboxError
from toolbox.graph.parts import Source
from toolbox.run.delivery import Delivery
from toolbox.run.execution import open_cache, summarise
from toolbox.run.session import Session
from toolbox.values import resolve

_PATIENCE_SECONDS = 0.1


class Job:
    def __init__(self, session: Session, target: Source | None, earlier: "Job | None" = None) -> None:
        """A `target` that is a node's output or an input is run only to be looked at."""
        self.session, self.plan, self.target = session, session.plan, target
        self.delivery = Delivery(session, self.plan.default_folder)
        self.is_look = target is not None and (target.output is not None or target.name in self.plan.inputs)
        self.state, self.message, self.ended = "running", "", Event()
        self.files: list[Path] = []
        self.summary: dict[str, Any] | None = earlier.summary if earlier and self.is_look else None
        self.written: dict[str, Marks] = dict(earlier.written) if earlier else {}
        """By the key of an output: its files, as a run left them."""
        # A map that failed while it was written fails again, though its node runs without a fault.
        self.failures: dict[str, str] = {
            key: message
            for key, message in (earlier.failures if earlier and target else {}).items()
            if key not in session.keys.values() or (key in session.results and session.results[key].is_whole)
        }
        self._watcher, self._started, self._seconds = feedback.Watcher(), time.perf_counter(), 0.0
        self._is_delivering, self._awaited = False, ""
        self._computed: set[str] = session.computed

    @property
    def is_running(self) -> bool:
        return not self.ended.is_set()

    def cancel(self) -> None:
        """Ends at once if the thread must pass a checkpoint before it replaces a file.

        Else only the thread can tell whether the cancel came in time.
        """
        self._watcher.is_cancelled = True
        if not self._is_delivering or (self.session.running and not self.delivery.saved):
            self._end("cancelled")

    def run(self, ahead: Sequence["Job"]) -> None:
        try:
            with feedback.report_to(self._watcher), use_cache(open_cache()):
                self._wait_for(ahead)
                with self.session.activate():
                    self._work()
            self._end("done")
        except feedback.Cancelled:
            self._end("cancelled")
        except Exception as error:
            self._fail(error)

    def describe(self) -> dict[str, Any]:
        state = self.state
        waiting = {"label": f"Waiting for {self._awaited}"} if self._awaited else None
        return {
            "state": state,
            "message": self.message,
            "seconds": self._seconds or time.perf_counter() - self._started,
            "progress": (waiting or self._watcher.progress()) if state == "running" else None,
            "isCancelling": state == "running" and self._watcher.is_cancelled,
            "isLook": self.is_look,
            "files": self.files,
            "summary": self.summary,
        }

    def find_states(self) -> dict[str, dict[str, Any]]:
        """By key, for the parts that this job has run, is running, or has failed in."""
        session = self.session
        results = {key: session.results.get(key) for key in list(self._computed)}
        states: dict[str, dict[str, Any]] = {
            key: {"state": "done"} for key, result in results.items() if result and not result.cached
        }
        for name, key in session.keys.items() if self.failures else ():
            if any(session.keys[each] in self.failures for each in session.upstream([name])):
                states[key] = {"state": "stale"}
        states |= {key: {"state": "failed", "message": message} for key, message in self.failures.items()}
        return states | {key: {"state": "running"} for key in self._find_running()}

    def _find_running(self) -> list[str]:
        if not self.is_running or self._awaited:
            return []
        if name := self.session.running or (self.target and self.target.name):
            return [self.session.keys[name]]
        is_saving = self._is_delivering and not self.delivery.saved
        return [self.delivery.key_of(output) for output in self.plan.outputs if is_saving]

    def _wait_for(self, ahead: Sequence["Job"]) -> None:
        for job in ahead:
            self._awaited = job.plan.document.path.name
            while not job.ended.wait(_PATIENCE_SECONDS):
                feedback.check_cancelled()
        self._awaited = ""

    def _work(self) -> None:
        if self.target and self.is_look:
            self._compute([self.target])
        elif self.target or not self.plan.outputs:
            names = [self.target.name] if self.target else list(self.session.keys)
            with feedback.collect_notes() as notes:
                self._compute([Source(name) for name in names])
            self._summarise(names, notes, find_main_map(self.session, names))
        else:
            with feedback.collect_notes() as notes:
                self._deliver()
            self._summarise(
                [each.source.name for each in self.plan.outputs], notes, self._prepare_main_output()
            )

    def _summarise(self, names: list[str], notes: list[feedback.Note], main: Source | None) -> None:
        """Parts that were in memory have said nothing this time, so their earlier notes are added."""
        needed = self.session.upstream(names)
        run = summarise(self.plan, self.files, [*self.session.list_notes(needed), *notes], self._started)
        self.summary = {
            "topics": [
                {"topic": topic, "notes": describe_notes(found)} for topic, found in run.group_notes()
            ],
            "files": run.files,
            "seconds": run.seconds,
            "main": main and {"id": main.name, "port": main.output or ""},
            "target": self.target and self.target.name,
            "unneeded": [] if self.target else [name for name in self.plan.nodes if name not in needed],
        }

    def _compute(self, wanted: Sequence[Source]) -> None:
        self.session.compute(wanted)
        for source in (source for source in wanted if source.output):
            resolve(self.session.value(source, self.plan.nodes[source.name]))
            self.session.keep([source.name])

    def _deliver(self) -> None:
        self._is_delivering = True
        feedback.check_cancelled()
        self.files = self.delivery.carry_out()
        for output in self.plan.outputs:
            self.written[self.delivery.key_of(output)] = mark_files(self.delivery.saved[str(output.file)])

    def _prepare_main_output(self) -> Source | None:
        """A map from the cache has to be set up again to be shown. That does not count as a run."""
        self._computed = set(self._computed)
        if main := find_main_output(self.delivery):
            with suppress(feedback.Cancelled, Exception):  # The files are in place, so the run is done.
                self._compute([main])
                return main
        return None

    def _fail(self, error: Exception) -> None:
        if not self.is_running:
            return
        self.message = str(error)
        if not isinstance(error, ToolboxError):
            logging.getLogger("toolbox").exception("A tool failed")
            self.message = f"A fault in the toolbox or a plug-in: {error!r}. The terminal has the details."
        if name := self.session.find_culprit(error):
            part = self.plan.nodes.get(name) or self.plan.inputs[name]
            place = self.plan.document.place(part.key, part.subject)
            found = {self.session.keys[name]: self.message.removeprefix(f"{place}: ")}
        else:
            outputs = self.plan.outputs if self._is_delivering else []
            named = (each for each in outputs if _is_about(self.message, each.file.name))
            found = dict.fromkeys(map(self.delivery.key_of, named), self.message)
        self.failures = self.failures | found
        self._end("failed")

    def _end(self, state: str) -> None:
        if self.is_running:
            self._seconds, self.state = time.perf_counter() - self._started, state
            self.ended.set()


def _is_about(message: str, file: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(file)}(?![\w.-])", message) is not None


def describe_notes(notes: Sequence[feedback.Note]) -> list[dict[str, Any]]:
    return [{"text": note.text, "warning": note.is_warning} for note in dict.fromkeys(notes)]
