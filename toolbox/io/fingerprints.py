"""Tells whether an input has changed."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolbox.base.confinement import is_allowed
from toolbox.base.paths import Url
from toolbox.errors import without_secrets
from toolbox.io.change_time import change_time
from toolbox.io.raster import remote, sidecars
from toolbox.io.source_files import find_source_files

Fingerprints = dict[str, dict[str, Any] | None]
"""By path or URL. None is for a source in which a change would not show."""

_HASHED_UP_TO = 4 * 2**20


def take_fingerprints(sources: Iterable[Path | Url]) -> Fingerprints:
    """Of these sources and all files behind them."""
    sources = list(sources)
    found = {str(url): _fingerprint_url(url) for url in sources if isinstance(url, Url)}
    for path, role, address in find_source_files(path for path in sources if isinstance(path, Path)):
        if role == "unknown":
            found[address or str(path)] = None
        elif str(path) not in found:
            found[str(path)] = None
            with suppress(OSError):
                if is_allowed(path):
                    found[str(path)] = {} if path.is_dir() else fingerprint_file(path)
    return {name if found[name] else without_secrets(name): found[name] for name in sorted(found)}


def fingerprint_file(path: Path) -> dict[str, Any]:
    """No edit keeps the time `changed`. A small file is hashed too, as some clocks are coarse."""
    stat = path.stat()
    mark = {"size": stat.st_size, "modified": stat.st_mtime_ns, "changed": change_time(path)}
    return mark | ({"sha256": compute_sha256(path)} if stat.st_size <= _HASHED_UP_TO else {})


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fingerprint_url(url: Url) -> dict[str, Any] | None:
    mark = remote.check_geotiff(url)
    beside = [remote.fingerprint_sidecar(remote.make_sidecar_url(url, pattern)) for pattern in sidecars.ALL]
    whole = hashlib.sha256(repr([url.address, beside]).encode()).hexdigest()
    return mark | {"address_and_sidecar_sha256": whole} if mark["etag"] or mark["modified"] else None
