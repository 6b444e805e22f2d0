"""Runnable examples. Each is a graph file whose first line says what it does."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from toolbox import names
from toolbox.confinement import allowed, confined_to
from toolbox.errors import ToolboxError
from toolbox.gallery import data
from toolbox.schemas import graph_file_schema

_HERE = Path(__file__).parent
_SCHEMA = "graph.schema.json"

_DATA: dict[str, Callable[[Path], None]] = {
    "plum-island": data.plum_island,
    "urban-expansion": data.plum_island,
    "sloth-range": data.sloth,
    "coastal-meadow": data.coastal_meadow,
    "soil-carbon": data.soil_profiles,
    "future-range": data.sloth,
    "forest-regrowth": data.regrowth,
    "interpolation": data.rain_gauges,
}


def _graph(name: str) -> bytes:
    return (_HERE / f"{name}.yaml").read_bytes()


def summaries() -> dict[str, str]:
    return {name: _graph(name).decode().splitlines()[0].removeprefix("# ") for name in _DATA}


def write(name: str, folder: Path) -> Path:
    """Writes an example's graph and data into `folder`, and returns the graph's path."""
    name = names.find(name, _DATA, "example")
    with TemporaryDirectory() as scratch, confined_to(None):  # the data come from an installed package
        _DATA[name](Path(scratch))
        files = {folder / file.name: file.read_bytes() for file in Path(scratch).iterdir()}
    files[folder / "graph.yaml"] = _graph(name).replace(b"../schemas/graph.json", _SCHEMA.encode())
    try:
        for path, content in files.items():
            if allowed(path).exists() and path.read_bytes() != content:
                raise ToolboxError(f"{path} exists and is not the example's. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
        allowed(folder / _SCHEMA).write_text(graph_file_schema(), encoding="utf-8")
    except OSError as error:
        raise ToolboxError(f"{folder} cannot be written to: {error.strerror}.") from None
    return folder / "graph.yaml"
