"""The files beside a raster that say more about it."""

from collections.abc import Sequence
from pathlib import Path

from toolbox.base.confinement import require_allowed
from toolbox.base.paths import Url, name_beside
from toolbox.io.raster import remote

PAM = "{name}.aux.xml"
"""Where GDAL keeps what a format has no room for."""
ATTRIBUTES, CODE_PAGE = "{name}.vat.dbf", "{name}.vat.cpg"
MASK, WORLD, PROJECTION = "{name}.msk", "{stem}.tfw", "{stem}.prj"
STATES, REPORT = "{base}.support.tif", "{base}.support.json"
ALL = PAM, ATTRIBUTES, CODE_PAGE, MASK, WORLD, PROJECTION, STATES, REPORT


def make_sidecar_path(path: Path, pattern: str) -> Path:
    return path.with_name(name_beside(path, pattern))


class Sidecars:
    """Those of a symlink lie beside the link or beside its target, and the link's come first."""

    def __init__(self, source: Path | Url, are_wanted: bool = True) -> None:
        self.source, self.are_wanted = source, are_wanted
        self.files: list[Path] = []
        """The local ones that were found."""

    def find(self, pattern: str) -> Sequence[Path | Url]:
        if isinstance(self.source, Url):
            url = remote.make_sidecar_url(self.source, pattern)
            return [url] if self.are_wanted and remote.fetch_sidecar(url, whole=False) is not None else []
        places = [self.source.absolute(), *([self.source.resolve()] if self.source.is_symlink() else [])]
        found = [
            require_allowed(file) for place in places if (file := make_sidecar_path(place, pattern)).is_file()
        ]
        self.files += found
        return found

    def read(self, pattern: str) -> list[bytes]:
        if not isinstance(self.source, Url):
            return [Path(str(file)).read_bytes() for file in self.find(pattern)]
        content = (
            remote.fetch_sidecar(remote.make_sidecar_url(self.source, pattern)) if self.are_wanted else None
        )
        return [] if content is None else [content]

    def name(self, pattern: str) -> str:
        path = self.source.path if isinstance(self.source, Url) else self.source
        return name_beside(path, pattern)
