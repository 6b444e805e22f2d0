"""A tool: its declaration, its Python call, and the register of them all."""

import inspect
import logging
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, Generic, ParamSpec, Self, TypeVar, cast, get_args, get_type_hints

from pydantic.fields import FieldInfo

from toolbox.base import feedback, names
from toolbox.base.provenance import Origin, record_sources
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry.args import Args, Outputs
from toolbox.registry.kinds import KINDS, Kind, Outline, find_kind_for
from toolbox.registry.ports import Port, ports_of
from toolbox.registry.signatures import EXAMPLE, list_keywords, write_docstring
from toolbox.values import resolve
from toolbox.values.origins import trace_origins

P = ParamSpec("P")
A = TypeVar("A", bound=Args)
R = TypeVar("R")

Foresight = Mapping[str, Outline]
"""The outputs that a tool will have, and what is known of them."""

_TOOLS: dict[str, "Tool[..., Any]"] = {}


class Tool(Generic[P, R]):
    def __init__(
        self,
        id: str,
        args: type[Args],
        function: Callable[..., R],
        output: str | None,
        foresee: Callable[[Any], Foresight] | None,
        keywords: Sequence[str],
    ) -> None:
        self.keywords = list(keywords)
        self.id, self._args, self.function, self.foresee = id, args, function, foresee
        self.help = (inspect.getdoc(function) or "").partition(EXAMPLE)[0]
        self.summary = " ".join(self.help.split("\n\n")[0].split())
        self.inputs = ports_of(args)
        returned = get_type_hints(function)["return"]
        usual, *_ = get_args(returned) or [returned]  # A map may come as a stack of time steps.
        if kind := find_kind_for(usual):
            self.outputs = {output or kind.name: Port(kind, self.summary, True, False, False)}
        else:
            self.outputs = ports_of(returned)
        parameters = list(inspect.signature(function).parameters)[1:]
        self.reusable = [name for name in parameters if name in self.outputs]
        """The outputs that its function takes back from an earlier run, so as not to make them again."""
        self.__name__ = self.__qualname__ = function.__name__
        self.__module__, self.__wrapped__, self._returned = function.__module__, function, returned

    @property
    def args(self) -> type[Args]:
        """The model of its arguments, with the settings that plug-ins add."""
        return self._args.specialise({})

    @property
    def settings(self) -> dict[str, FieldInfo]:
        return {
            name: field
            for name, field in self.args.model_fields.items()
            if name not in self.inputs or self.inputs[name].is_setting_too
        }

    def __call__(self, *positional: P.args, **given: P.kwargs) -> R:
        with feedback.file_notes_under(self.id, self.id):
            if positional:
                raise ToolboxError(f"give each argument by name: {', '.join(self.args.model_fields)}.")
            return cast(R, resolve(self._call(given, {})))

    def run(self, given: Mapping[str, Any], reused: Mapping[str, Any] = {}) -> dict[str, Any]:
        """Give the outputs that apply, by name. Deferred ones stay so. `reused` has some of `reusable`."""
        result = self._call(given, reused)
        return result.available if isinstance(result, Outputs) else dict.fromkeys(self.outputs, result)

    def _call(self, given: Mapping[str, Any], reused: Mapping[str, Any]) -> R:
        with feedback.collect_notes() as notes:
            taken = {name: self._take(name, value) for name, value in given.items()}
            result = self.function(self.args.from_given(self._present(taken), "argument"), **reused)
        if isinstance(result, Outputs):
            result._notes = notes
        earlier = trace_origins([taken.get(name) for name in self.inputs])
        origins = [Origin((), earlier)] if earlier else []  # As one, so that a chain's steps do not grow.
        for value in result.available.values() if isinstance(result, Outputs) else [result]:
            record_sources(value, origins=origins)
        return result

    def _present(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in given.items() if v is not None or k not in self.inputs}

    def _take(self, name: str, given: Any) -> Any:
        port = self.inputs.get(name)
        if port is None or given is None or (port.is_setting_too and isinstance(given, str)):
            return given
        with locate_errors(f'input "{name}"'):
            if not port.takes_many:
                return port.kind.take(resolve(given))
            if isinstance(given, Mapping):
                return {str(key): port.kind.take(item) for key, item in given.items()}
            items = given if isinstance(given, list | tuple) else [given]
            return [port.kind.take(item) for item in items]

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return write_docstring(inspect.getdoc(self.function) or "", self.args.model_fields, self._returned)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.Signature(list_keywords(self.args.model_fields), return_annotation=self._returned)

    def __get__(self, owner: object, owner_type: type | None = None) -> Self:
        """With this method, `help` takes a tool for a function and shows its signature."""
        return self

    def __repr__(self) -> str:
        return f"<tool {self.id}: {self.summary}>"


def tool(
    id: str,
    args: Callable[P, A],
    *,
    output: str | None = None,
    foresee: Callable[[A], Foresight] | None = None,
    keywords: Sequence[str] = (),
) -> Callable[[Callable[[A], R]], Tool[P, R]]:
    """Declare a tool. Its function returns one value, or a subclass of `Outputs`.

    A single output is named `output`, or else after its kind. `foresee` lets a graph check find
    mistakes early: it gets the arguments with an `Outline` for each input. `keywords` are further words
    by which users search for the tool.

    The function may have further parameters that are named after outputs, with the default None. A graph's
    run passes those outputs in if the cache has them, so that the others can follow from them.
    """

    def declare(function: Callable[[A], R]) -> Tool[P, R]:
        declared: Tool[P, R] = Tool(id, cast(type[Args], args), function, output, foresee, keywords)
        _TOOLS[id] = declared
        return declared

    return declare


@cache
def _find_families() -> EntryPoints:
    return entry_points(group="toolbox.tools")


@cache
def _load(family: EntryPoint) -> None:
    try:
        family.load()
    except Exception as error:  # one broken plug-in must not stop the other tools
        logging.getLogger("toolbox").warning('The tool family "%s" did not load: %r', family.name, error)


def load_plug_ins() -> None:
    """Import the families that are not part of the toolbox, as they may add to our tools."""
    for family in _find_families():
        if not family.module.startswith("toolbox."):
            _load(family)


def load_tools() -> dict[str, Tool[..., Any]]:
    for family in _find_families():
        _load(family)
    return dict(sorted(_TOOLS.items()))


def load_kinds() -> dict[str, Kind]:
    load_tools()
    return dict(sorted(KINDS.items()))


def find_tool(id: str) -> Tool[..., Any]:
    """Find a tool by its id. If the family of that name has it, no other family is loaded."""
    for family in _find_families().select(name=id.partition(".")[0]):
        _load(family)
    if id not in _TOOLS and id not in load_tools():
        raise ToolboxError(names.describe_unknown(id, load_tools(), "tool"))
    return _TOOLS[id]


def load_readable_kinds(keys: Container[str]) -> dict[str, Kind]:
    """Give the kinds that can be read from a file. Families load only if `keys` names none so far."""
    is_known = any(kind.read and name in keys for name, kind in KINDS.items())
    return {name: kind for name, kind in (KINDS if is_known else load_kinds()).items() if kind.read}
