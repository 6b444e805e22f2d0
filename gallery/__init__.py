"""Runnable examples on real data. Each is a graph file whose first line says what it does."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.io import read_stack, save
from toolbox.values import Category, Stack

_HERE = Path(__file__).parent


def _plum_island(folder: Path) -> None:
    from landschaft.simulate import example_data

    shutil.copyfile(example_data("pie_drivers"), folder / "drivers.tif")
    landuse = read_stack(example_data("pie_landuse"))
    legend = {1: Category("forest"), 2: Category("built"), 3: Category("other")}
    save({folder / "landuse.tif": Stack([replace(layer, categories=legend) for layer in landuse.layers])})


_DATA: dict[str, Callable[[Path], None]] = {"plum-island": _plum_island}


def _graph(name: str) -> bytes:
    return (_HERE / f"{name}.yaml").read_bytes()


def summaries() -> dict[str, str]:
    return {name: _graph(name).decode().splitlines()[0].removeprefix("# ") for name in _DATA}


def write(name: str, folder: Path) -> Path:
    """Writes an example's graph and data into `folder`, and returns the graph's path."""
    name = names.find(name, _DATA, "example")
    with TemporaryDirectory() as scratch:
        _DATA[name](Path(scratch))
        files = {folder / file.name: file.read_bytes() for file in Path(scratch).iterdir()}
    files[folder / "graph.yaml"] = _graph(name)
    try:
        for path, data in files.items():
            if path.exists() and path.read_bytes() != data:
                raise ToolboxError(f"{path} exists and is not the example's. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            path.write_bytes(data)
    except OSError as error:
        raise ToolboxError(f"{folder} cannot be written to: {error.strerror}.") from None
    return folder / "graph.yaml"
