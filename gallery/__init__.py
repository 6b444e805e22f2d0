"""Runnable examples. Each is a graph file whose first line says what it does."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from toolbox.base import names
from toolbox.base.confinement import confine_to, require_allowed
from toolbox.errors import ToolboxError
from toolbox.gallery import data, land_cover, soil_moisture
from toolbox.schemas import render_graph_file_schema

_HERE = Path(__file__).parent
_SCHEMA = "graph.schema.json"

_DATA: dict[str, Callable[[Path], None]] = {
    "plum-island": data.write_plum_island,
    "urban-expansion": data.write_plum_island,
    "land-cover": land_cover.write_land_cover,
    "sloth-range": data.write_sloth,
    "coastal-meadow": data.write_coastal_meadow,
    "soil-carbon": data.write_soil_profiles,
    "future-range": data.write_sloth,
    "forest-regrowth": data.write_regrowth,
    "soil-moisture": soil_moisture.write_soil_moisture,
    "interpolation": data.write_rain_gauges,
}


def _read_graph(name: str) -> bytes:
    return (_HERE / f"{name}.yaml").read_bytes()


def list_summaries() -> dict[str, str]:
    return {name: _read_graph(name).decode().splitlines()[0].removeprefix("# ") for name in _DATA}


def write(name: str, folder: Path) -> Path:
    """Writes an example's graph and data into `folder`, and returns the graph's path."""
    name = names.find(name, _DATA, "example")
    with TemporaryDirectory() as scratch, confine_to(None):  # the data come from an installed package
        _DATA[name](Path(scratch))
        files = {folder / file.name: file.read_bytes() for file in Path(scratch).iterdir()}
    files[folder / "graph.yaml"] = _read_graph(name).replace(b"../schemas/graph.json", _SCHEMA.encode())
    try:
        for path, content in files.items():
            if require_allowed(path).exists() and path.read_bytes() != content:
                raise ToolboxError(f"{path} exists and is not the example's. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
        require_allowed(folder / _SCHEMA).write_text(render_graph_file_schema(), encoding="utf-8")
    except OSError as error:
        raise ToolboxError(f"{folder} cannot be written to: {error.strerror}.") from None
    return folder / "graph.yaml"
