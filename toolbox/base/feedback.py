"""What the toolbox tells its user while it works: notes, warnings and progress."""

import logging
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any, TypeVar

from toolbox.base import progress_bar
from toolbox.errors import ToolboxWarning, blame_part, locate_errors

Item = TypeVar("Item")

_log = logging.getLogger("toolbox")


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool
    topic: str
    """The node or input that it is about, if any."""


class Cancelled(BaseException):
    """Stops a run. Like Ctrl-C, it passes through code that catches errors."""


class Watcher:
    """Lets another thread follow a run, and cancel it."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.tasks: list[tuple[str, int, Callable[[], int]]] = []

    def progress(self) -> dict[str, Any] | None:
        """Give the progress of the outermost piece of work."""
        return next(
            ({"label": label, "share": done() / max(total, 1)} for label, total, done in self.tasks[:]), None
        )


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_ends: ContextVar[tuple[Event, ...]] = ContextVar("ends", default=())
_silence: ContextVar[bool | None] = ContextVar("silence", default=None)
_inboxes: ContextVar[tuple[list[Note], ...]] = ContextVar("inboxes", default=())
_subject: ContextVar[tuple[str, str]] = ContextVar("subject", default=("", ""))


def note(text: str) -> None:
    """Report a choice that was made."""
    if _silence.get() is None:
        _deliver(text, is_warning=False)
        _log.info(text)


def warn(text: str) -> None:
    if not _silence.get():
        _deliver(text, is_warning=True)
        warnings.warn(text, ToolboxWarning, stacklevel=2)


@contextmanager
def silence_notes(warnings_too: bool = True) -> Iterator[None]:
    """Drop the notes of inner work, where they would mislead."""
    token = _silence.set(warnings_too)
    try:
        yield
    finally:
        _silence.reset(token)


def show_status(text: str) -> None:
    """Say at once why a run stands still."""
    print(text, file=sys.stderr, flush=True)


def _deliver(text: str, is_warning: bool) -> None:
    for inbox in _inboxes.get():
        inbox.append(Note(text, is_warning, _subject.get()[0]))


@contextmanager
def collect_notes(inbox: list[Note] | None = None) -> Iterator[list[Note]]:
    inbox = [] if inbox is None else inbox
    with _deliver_to((inbox,)):
        yield inbox


@contextmanager
def _deliver_to(inboxes: tuple[list[Note], ...]) -> Iterator[None]:
    token = _inboxes.set(tuple({id(box): box for box in (*_inboxes.get(), *inboxes)}.values()))
    try:
        yield
    finally:
        _inboxes.reset(token)


@contextmanager
def file_notes_under(topic: str, place: str) -> Iterator[None]:
    """Inside, notes are filed under `topic`, unless they have one already, and errors begin with `place`."""
    token = _subject.set((_subject.get()[0] or topic, place))
    try:
        with locate_errors(place), blame_part(topic):
            yield
    finally:
        _subject.reset(token)


def bind_context() -> Callable[[Callable[[], Any]], Any]:
    """Make a function that runs work later, and sends its notes and errors where they would go now."""
    subject, inboxes = _subject.get(), _inboxes.get()

    def run(work: Callable[[], Item]) -> Item:
        with file_notes_under(*subject), _deliver_to(inboxes):
            return work()

    return run


@contextmanager
def report_to(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def cancel_on(end: Event) -> Iterator[None]:
    """Let an event cancel work on another thread, which Ctrl-C does not reach."""
    token = _ends.set((*_ends.get(), end))
    try:
        yield
    finally:
        _ends.reset(token)


def check_cancelled() -> None:
    """Raise `Cancelled` if the run was cancelled. Long work calls this often."""
    if ((watcher := _watcher.get()) and watcher.is_cancelled) or any(end.is_set() for end in _ends.get()):
        raise Cancelled


@contextmanager
def show_progress(label: str, total: int, done: Callable[[], int]) -> Iterator[None]:
    """Show a bar with the time left, in a terminal or notebook, if the work takes long."""
    if watcher := _watcher.get():
        watcher.tasks.append(task := (label, total, done))
        try:
            yield
        finally:
            watcher.tasks.remove(task)
        return
    finished = Event()
    display = Thread(target=progress_bar.show, args=(label, total, done, finished), daemon=True)
    display.start()
    try:
        yield
    finally:
        finished.set()
        display.join()


def track_progress(items: Iterable[Item], label: str, total: int) -> Generator[Item, None, None]:
    done = 0
    with show_progress(label, total, lambda: done):
        for item in items:
            check_cancelled()
            yield item
            done += 1
