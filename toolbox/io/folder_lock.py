"""Lets one run at a time write into a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from toolbox.base import feedback
from toolbox.base.confinement import require_allowed
from toolbox.io.staging import make_hidden_name, remove_empty


@contextmanager
def lock_folder(folder: Path) -> Iterator[bool]:
    """A second run waits, and then finds what the first has made. It gives False where no lock can be had.

    The lock lies in the folder, so that runs with different caches or users see it too.
    """
    from filelock import FileLock, Timeout

    path = require_allowed(folder / make_hidden_name("lock") / "lock")
    lock, has_waited = FileLock(path, fallback_to_soft=False), False
    with ExitStack() as cleanup:
        cleanup.callback(
            remove_empty, [path.parent, *(place for place in path.parents if not place.exists())]
        )
        while not lock.is_locked:
            try:
                cleanup.enter_context(lock.acquire(timeout=0.5))
                cleanup.callback(_remove, path)  # while it is held, so that no other run holds it
            except Timeout:
                feedback.check_cancelled()
                if not has_waited:
                    feedback.show_status(f"Waiting for another run that writes to {folder}.")
                has_waited = True
            except FileNotFoundError:  # the other run has just tidied up
                if not _can_make(path.parent):
                    break
            except (OSError, NotImplementedError):  # saving says why, if the folder cannot be written to
                cleanup.callback(_remove, path)
                break
        yield lock.is_locked


def _can_make(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir()


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses, and there the release removes it
        path.unlink()
