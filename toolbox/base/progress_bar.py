"""The progress bar of a terminal or a notebook."""

from collections.abc import Callable
from threading import Event, Lock

_QUIET_SECONDS = 0.7  # work that ends sooner shows no bar
_display = Lock()


def show(label: str, total: int, done: Callable[[], int], finished: Event) -> None:
    # The outermost piece of work takes the display, and keeps it until it ends.
    if finished.wait(_QUIET_SECONDS) or not _display.acquire(blocking=False):
        return
    try:
        from rich import progress as bars
        from rich.console import Console

        console = Console(stderr=True)
        if not (console.is_terminal or console.is_jupyter):
            return
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            "left",
        )
        with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total, completed=done())
            while not finished.wait(0.1):
                bar.update(task, completed=done())
    finally:
        _display.release()
