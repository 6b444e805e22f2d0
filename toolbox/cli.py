"""The `toolbox` command."""

import gc
import io
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from toolbox import gallery as examples
from toolbox import graph
from toolbox.base import names
from toolbox.cache import Cache
from toolbox.errors import ToolboxError, ToolboxWarning
from toolbox.new_command import new
from toolbox.registry import find_tool, load_tools
from toolbox.registry.help import describe_tool, tabulate
from toolbox.registry.schema import as_json, build_tool_schema
from toolbox.run import execution
from toolbox.schemas import render_graph_file_schema

app = typer.Typer(
    help="Machine learning on maps, with a layer that says where each prediction is supported.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Graph = Annotated[Path, typer.Argument(help="The graph file (YAML).", show_default=False)]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change node.setting, or give an input another path."),
]


app.command()(new)


@app.command()
def run(
    graph: Graph,
    out: Annotated[
        Path | None, typer.Option(help="The output folder.", show_default="results beside GRAPH")
    ] = None,
    changes: Changes = None,
    threads: Annotated[int | None, typer.Option(min=1, show_default="all cores")] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Use no result of an earlier run.")] = False,
    each: Annotated[
        str | None,
        typer.Option(
            metavar="INPUT=GLOB | NODE.SETTING=A,B",
            help="Run once for each file or value, into a folder of its name.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run blocks and folds on this Dask scheduler.")
    ] = None,
) -> None:
    """Run a graph and save its outputs. After an interruption, the same command goes on."""
    options = out, _parse_changes(changes), threads, not no_cache, scheduler
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ToolboxWarning)  # the summary holds them
        if each is None:
            typer.echo(execution.run(graph, *options))
            return
        key, values = _parse_each(each)
        for name, done in execution.run_each(graph, key, values, *options).items():
            typer.echo(f"== {name}\n{done}")


@app.command()
def check(file: Annotated[Path, typer.Argument(metavar="GRAPH")], changes: Changes = None) -> None:
    """List every problem of a graph that shows without running it."""
    plan = graph.make_plan(file, _parse_changes(changes))
    nodes, outputs = len(plan.nodes), len(plan.outputs)
    typer.echo(
        f"{file} is sound: {names.format_count(nodes, 'node')}, {names.format_count(outputs, 'output')}."
    )


@app.command()
def tools(
    name: Annotated[str | None, typer.Argument(help="A tool, such as ml.fit.")] = None,
    as_schema: Annotated[bool, typer.Option("--json", help="Print JSON Schema.")] = False,
) -> None:
    """List the tools, or describe one."""
    if as_schema:
        every = {id: build_tool_schema(tool) for id, tool in load_tools().items()}
        typer.echo(as_json(every[find_tool(name).id] if name else every), nl=False)
    elif name:
        typer.echo(describe_tool(find_tool(name)))
    else:
        typer.echo(tabulate({id: tool.summary for id, tool in load_tools().items()}))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a graph file, with any plug-in's tools, for completion in a text editor."""
    typer.echo(render_graph_file_schema(), nl=False)


@app.command()
def gallery(
    name: Annotated[str | None, typer.Argument(help="An example, such as plum-island.")] = None,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Where to put it.")] = None,
) -> None:
    """List the examples, or write one with its data."""
    if name is None:
        typer.echo(tabulate(examples.list_summaries()))
    else:
        typer.echo(f"Run it with: toolbox run {examples.write(name, folder or Path(name))}")


@app.command()
def edit(
    graph: Annotated[Path | None, typer.Argument(help="A graph file, or a project folder.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, show_default="the project's own")] = 0,
    allow: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Another folder that graphs may use.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Build, run and inspect graphs in the browser."""
    from toolbox.editor.server import serve

    serve(graph, port, allow or [], browser)


@app.command()
def cache(action: Annotated[Literal["size", "clear"], typer.Argument()] = "size") -> None:
    """Show the size of the cache, or empty it."""
    store = Cache()
    if action == "clear":
        store.clear()
    sizes = store.sizes()
    typer.echo(
        f"{store.folder} holds {sum(sizes.values()) / 1e6:,.1f} MB in "
        f"{names.format_count(len(sizes), 'result')}. "
        f"Its cap is {store.cap / 1e9:g} GB."
    )


def _parse_changes(changes: list[str] | None) -> dict[str, Any]:
    parsed = {}
    for change in changes or []:
        key, has_value, value = (part.strip() for part in change.partition("="))
        if not has_value:
            raise ToolboxError(f'--set takes KEY=VALUE, as in fit.n_estimators=50, not "{change}".')
        is_path = "." not in key and not value.startswith(("[", "{"))
        parsed[key] = value if is_path else graph.parse_value(value)
    return parsed


def _parse_each(each: str) -> tuple[str, Any]:
    """The values of a setting are a YAML list, whose brackets may be left out, or a mapping."""
    key, _, text = (part.strip() for part in each.partition("="))
    if not text:
        raise ToolboxError(
            '--each takes INPUT=GLOB, as in "future=scenarios/*.tif", or NODE.SETTING=VALUES, as in '
            f'fit.column=zinc,lead, not "{each}".'
        )
    if "." not in key:
        return key, text
    for spelling in (text, f"[{text}]") if text.startswith(("[", "{")) else (f"[{text}]",):
        if isinstance(values := graph.parse_value(spelling), list | dict):
            return key, values
    raise ToolboxError(
        f"--each cannot read the values {text}. Put commas between them, and odd ones in quotes."
    )


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        app()
    except ToolboxError as error:
        typer.echo(str(error), err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # Otherwise Python searches all objects of the imported libraries for cycles at exit.
