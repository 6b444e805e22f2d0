"""What is asked of a web server about a GeoTIFF, apart from its cells, which GDAL reads."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from toolbox.base.confinement import is_confined
from toolbox.base.paths import Url, name_beside
from toolbox.errors import ToolboxError

PREFIX = "/vsicurl/"
GDAL_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_TIMEOUT": "120",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "1",
    "CPL_VSIL_CURL_NON_CACHED": PREFIX,  # Otherwise GDAL serves a changed file from its memory.
}
LOST = "its server stopped answering, or the file is damaged. Run again to go on."
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_START_BYTES, _MOST_SIDECAR_BYTES, _SECONDS = 2**14, 2**26, 20


class _Answer(NamedTuple):
    status: int
    headers: Any
    content: bytes


_answers: ContextVar[dict[tuple[str, bool], tuple[int, _Answer]] | None] = ContextVar("answers", default=None)
"""By address and whether a range was asked for: how many bytes were wanted, and the answer."""


@contextmanager
def remember_answers() -> Iterator[None]:
    """Send each request only once in this block. Answers from before the block are not used."""
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


def check_geotiff(url: Url) -> dict[str, Any]:
    """Return its fingerprint. Without an `etag` or a time `modified`, a change would not show in it."""
    status, headers, start = _get(url.address, _START_BYTES, is_range=True)
    if status >= 300:
        raise ToolboxError(f"the server answers with status {status}. Check the address, and your access.")
    if not start.startswith(_TIFF_STARTS):
        raise ToolboxError("it is no GeoTIFF, the one format that is read from a URL. Download it first.")
    if status != 206:
        raise ToolboxError("the server does not send parts of a file (HTTP ranges). Download it first.")
    return {
        "size": headers.get("Content-Range", "").rpartition("/")[2],
        "etag": headers.get("ETag"),
        "modified": headers.get("Last-Modified"),
        "start_sha256": hashlib.sha256(start).hexdigest(),
    }


def make_sidecar_url(url: Url, pattern: str) -> Url:
    """Make the address of a sidecar, with the same login and query."""
    parts = urlsplit(url.address)
    path = PurePosixPath(parts.path)
    name = name_beside(path, pattern)
    return Url(parts._replace(path=parts.path.removesuffix(path.name) + name).geturl())


def fetch_sidecar(url: Url, whole: bool = True) -> bytes | None:
    """Return None only if the server says that there is none, as a sidecar may change every cell."""
    status, _, content = _get(url.address, _MOST_SIDECAR_BYTES if whole else _START_BYTES)
    if status not in (200, 404, 410):
        remedy = "Check your access" if status in (401, 403) else "Try again later"
        raise ToolboxError(
            f"the server answers with status {status} for {url.path.name}, which may hold its nodata, "
            f'scale, legend or support. {remedy}. If it has no such file, give the option sidecars: "none".'
        )
    is_error_page = content.lstrip().lower().startswith((b"<!doctype html", b"<html"))
    return content if status == 200 and not is_error_page else None


def fingerprint_sidecar(url: Url) -> list[Any]:
    """List what changes when the sidecar does, or comes or goes."""
    status, headers, start = _get(url.address, _START_BYTES)
    marks = [headers.get(name) for name in ("ETag", "Last-Modified", "Content-Length")]
    return [*marks, hashlib.sha256(start).hexdigest()] if status == 200 else []


def _get(address: str, most: int, is_range: bool = False) -> _Answer:
    """Get the first bytes of a file, from an earlier answer if that has them."""
    known = _answers.get()
    if known is None:
        known = {}
    wanted, answer = known.get((address, is_range), (0, None))
    if answer is None or len(answer.content) == wanted < most:
        answer = _request(address, most, {"Range": f"bytes=0-{most - 1}"} if is_range else {})
        known[address, is_range] = most, answer
    return answer._replace(content=answer.content[:most])


def _request(address: str, most: int, headers: dict[str, str]) -> _Answer:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    if is_confined():
        raise ToolboxError("the editor reads no URL. Download the file, or use toolbox run.")
    try:
        parts = urlsplit(address)
        login, _, host = parts.netloc.rpartition("@")
        request = Request(parts._replace(netloc=host).geturl(), headers=headers)
        if login:
            request.add_unredirected_header(
                "Authorization", f"Basic {b64encode(unquote(login).encode()).decode()}"
            )
        with urlopen(request, timeout=_SECONDS) as answer:
            return _Answer(answer.status, answer.headers, answer.read(most))
    except HTTPError as error:
        return _Answer(error.code, error.headers, b"")
    except (OSError, ValueError, HTTPException) as error:
        cause = getattr(error, "reason", type(error).__name__)
        raise ToolboxError(f"it cannot be reached ({cause}). Check the address and the network.") from None
