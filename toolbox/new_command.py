"""The command `toolbox new`."""

import re
import shlex
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from toolbox.errors import ToolboxError, ToolboxWarning
from toolbox.gallery import starter
from toolbox.graph import parse_value

_HOW_TO_ANSWER = {
    "column": "Name the target with --column, or give --presence-only.",
    "x": "Name them with --x and --y.",
    "crs": "Give the records' CRS with --crs: a code such as EPSG:32618, or local for plain metres.",
    "layers_crs": "Give theirs with --layers-crs, as in --layers-crs EPSG:32618.",
    "nodata": "That is --layers-nodata for the layers, and --nodata for the records.",
    "layers_nodata": "Here that is --layers-nodata.",
    "categorical": "List the layers of classes, as in --categorical soil,cover, or give --categorical none.",
    "task": "Give --task values or --task classes.",
    "presence_only": "For that, give --presence-only.",
    "graph": "Choose another name with --out.",
}
_READER_OPTION = re.compile(
    r"\boption (sheet|separator|encoding|decimal|date_order|text|nodata|crs|assign_crs)\b"
)


def _make_option(help: str, metavar: str, panel: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


def _make_records_option(help: str, metavar: str) -> Any:
    return _make_option(help, metavar, "Reading the records")


def _make_layers_option(help: str, metavar: str) -> Any:
    return _make_option(help, metavar, "Reading the layers")


def new(
    records: Annotated[Path, typer.Argument(help="Points or polygons: a table, or a file of shapes.")],
    layers: Annotated[list[str], typer.Argument(help="The predictors: raster files, folders or patterns.")],
    column: Annotated[str | None, _make_option("The column of the records to map.", "NAME")] = None,
    out: Annotated[
        Path | None, _make_option("The graph file, or its folder. By default COLUMN.yaml here.", "PATH")
    ] = None,
    task: Annotated[starter.Task, typer.Option(help="What the column holds.")] = "auto",
    presence_only: Annotated[
        bool, typer.Option("--presence-only", help="Every record is a presence. Draw a background for them.")
    ] = False,
    x: Annotated[str | None, _make_records_option("The column of eastings or longitudes.", "NAME")] = None,
    y: Annotated[str | None, _make_records_option("The column of northings or latitudes.", "NAME")] = None,
    crs: Annotated[
        str | None, _make_records_option("The CRS of the coordinates, such as EPSG:32618.", "CODE")
    ] = None,
    assign_crs: Annotated[
        str | None, _make_records_option("For shapes whose own CRS is wrong.", "CODE")
    ] = None,
    sheet: Annotated[str | None, _make_records_option("The sheet, layer or file in a zip.", "NAME")] = None,
    separator: Annotated[str | None, _make_records_option("tab, space or a sign.", "SIGN")] = None,
    decimal: Annotated[str | None, _make_records_option("The decimal mark.", "SIGN")] = None,
    date_order: Annotated[str | None, _make_records_option("dmy, mdy or ymd.", "ORDER")] = None,
    encoding: Annotated[str | None, _make_records_option("Such as cp1250.", "NAME")] = None,
    text: Annotated[list[str] | None, _make_records_option("Columns to read as text.", "NAMES")] = None,
    nodata: Annotated[
        str | None, _make_records_option("A value that means missing, or none.", "VALUE")
    ] = None,
    categorical: Annotated[
        list[str] | None, _make_layers_option("The layers of classes, or none.", "NAMES")
    ] = None,
    layers_crs: Annotated[
        str | None, _make_layers_option("The CRS of the files that have none.", "CODE")
    ] = None,
    layers_nodata: Annotated[
        str | None, _make_layers_option("A value that means missing, or none.", "VALUE")
    ] = None,
) -> None:
    """Write a first graph for your own records and layers: sample, fit, validate, predict and report."""
    graph = (out or Path()).expanduser()
    if graph.suffix.lower() not in (".yaml", ".yml"):
        graph /= f"{starter.as_file_name(column or records.stem)}.yaml"
    options = {"x": x, "y": y, "crs": crs, "assign_crs": assign_crs, "sheet": sheet, "separator": separator}
    options |= {"decimal": decimal, "date_order": date_order, "encoding": encoding}
    request = starter.Request(
        graph,
        records.expanduser(),
        starter.LayerRequest(
            layers,
            layers_crs,
            layers_nodata and parse_value(layers_nodata),
            [] if categorical == ["none"] else _split(categorical),
        ),
        column,
        options | {"text": _split(text), "nodata": nodata and parse_value(nodata)},
        task,
        presence_only,
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ToolboxWarning)  # the notes hold them
            started = starter.write(request)
    except starter.OpenQuestion as question:
        raise ToolboxError(f"{question} {_HOW_TO_ANSWER[question.subject]}") from None
    except ToolboxError as error:
        raise ToolboxError(_READER_OPTION.sub(_as_flag, str(error))) from None
    for line in dict.fromkeys(("Warning: " if note.is_warning else "") + note.text for note in started.notes):
        typer.echo(line)
    typer.echo(f"Wrote {graph}.\nRun it with: {shlex.join(['toolbox', 'run', str(graph)])}")
    typer.echo(
        f"Or open it with: {shlex.join(['toolbox', 'edit', str(graph), *_allow(graph, started.files)])}"
    )


def _split(given: list[str] | None) -> list[str] | None:
    """Names come with commas between them, or one after each use of the option."""
    return [name.strip() for names in given for name in names.split(",")] if given else None


def _as_flag(found: re.Match[str]) -> str:
    return f"option --{found[1].replace('_', '-')}"


def _allow(graph: Path, files: list[Path]) -> list[str]:
    """The editor reads only from its project, and from the folders that it is given."""
    project = Path.cwd() if graph.resolve().is_relative_to(Path.cwd()) else graph.resolve().parent
    folders = dict.fromkeys(file.resolve().parent for file in files)
    return [
        word for folder in folders if not folder.is_relative_to(project) for word in ("--allow", str(folder))
    ]
