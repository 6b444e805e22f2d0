"""A graph's file as the page edits it: plain lines, whatever the encoding and line endings on disk."""

import os
import re
import shutil
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from statistics import mode
from uuid import uuid4

from toolbox.base.paths import guard_reading, text_of
from toolbox.cache import compute_digest
from toolbox.errors import ToolboxError
from toolbox.io.staging import make_hidden_name

_ENDING = re.compile(r"\r\n?|\n")
_FORMS = [
    *((mark, encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be") for mark in ("", "\ufeff")),
    ("", "cp1252"),
]


def read_graph(path: Path) -> str | None:
    """None if there is no such file."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return None
    with guard_reading(path):
        return _ENDING.sub("\n", text_of(path))


def version_of(text: str | None) -> str:
    return "" if text is None else compute_digest(text)


def write_graph(path: Path, text: str) -> None:
    """Changes only the text. Links, permissions, encoding, byte-order mark and line endings stay."""
    target = path.resolve()
    try:
        if not target.exists():
            replace_file(target, text.encode())
        elif not os.access(target, os.W_OK):
            raise ToolboxError(f"{path} is read-only. Allow writing to it, and save again.")
        elif target.stat().st_nlink > 1:  # A new file would part from its other names.
            target.write_bytes(_encode_like(target, text))
        else:
            replace_file(target, _encode_like(target, text))
    except OSError as error:
        raise ToolboxError(f"{path} cannot be written: {error.strerror}.") from None


def replace_file(path: Path, content: bytes) -> None:
    """Puts the content in place in one step, with the permissions and owner of the file that it replaces."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(make_hidden_name(uuid4().hex))
    try:
        unfinished.touch()
        if path.exists():
            with suppress(OSError, AttributeError):  # Windows has no chown, and only root may set any owner.
                os.chown(unfinished, -1, path.stat().st_gid)
                os.chown(unfinished, path.stat().st_uid, -1)
            with suppress(OSError):  # Some network drives have no permissions.
                shutil.copystat(path, unfinished)
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _encode_like(path: Path, text: str) -> bytes:
    """Falls back on UTF-8 where the file's own encoding cannot hold the text."""
    try:
        content, before = path.read_bytes(), text_of(path)
    except ToolboxError:
        return text.encode()
    text = _restore_endings(text, before)
    for mark, encoding in _FORMS:
        with suppress(UnicodeError):
            if (mark + before).encode(encoding) == content:
                return (mark + text).encode(encoding)
    return text.encode()


def _restore_endings(text: str, before: str) -> str:
    """A line that stays keeps its ending, and a new one gets the file's usual ending."""
    *lines, rest = text.split("\n")
    old_endings = _ENDING.findall(before)
    endings = [mode(old_endings or ["\n"])] * len(lines)
    if len(set(old_endings)) > 1:
        for old, new, size in SequenceMatcher(None, _ENDING.split(before)[:-1], lines).get_matching_blocks():
            endings[new : new + size] = old_endings[old : old + size]
    return "".join(line + ending for line, ending in zip(lines, endings, strict=True)) + rest
