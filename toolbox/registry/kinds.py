"""The kinds of value that ports carry, and how each is taken in and saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from toolbox.base.paths import expand_home
from toolbox.base.provenance import record_sources
from toolbox.errors import ToolboxError
from toolbox.registry.args import Args
from toolbox.values import Grid, Value, require_shared_grid
from toolbox.values.blocks.writers import BlockWriter
from toolbox.values.raster.maps import Raster
from toolbox.values.raster.naming import join_names


@dataclass(frozen=True)
class Outline:
    """What is known of a value before a run. In a graph check it stands in for the value."""

    names: tuple[str, ...] | None = None
    """The names of its layers, columns or predictors."""
    grid: Grid | None = None
    files: tuple[Path, ...] = ()
    """All files that it is read from, such as the sources of a VRT."""
    predictors: tuple[str, ...] | None = None
    """The columns that are predictors by default, in a table that was sampled from layers."""
    code: tuple[type, ...] = ()
    """The classes that it depends on besides its tool or reader. A change of their code renews it."""
    dates: tuple[str, ...] = ()
    """The columns that are no predictors by default only because they hold dates."""
    has_time: bool = False
    """Whether it may have time steps, whose variables go by other names than its layers."""

    @classmethod
    def from_parts(cls, parts: Any) -> "Outline":
        """Outline the stack that the outlines of `Layers` would make."""
        each = (
            parts
            if isinstance(parts, dict)
            else {part.names[0] if part.names else str(i): part for i, part in enumerate(parts)}
        )
        grids = {f'layer "{name}"': part.grid for name, part in each.items() if part.grid}
        return cls(join_names(parts), require_shared_grid(grids) if grids else None)


@dataclass(frozen=True)
class Kind:
    name: str
    declared_as: type
    """The annotation of a port of this kind."""
    holds: Callable[[Any], bool] | None = None
    """Tells whether a value is of this kind, where `declared_as` cannot."""
    convert: Callable[[Any], Any] | None = None
    """Makes the value from another Python object; gives None if it cannot."""
    given_as: Any = None
    """The type of all that `convert` and `read` take. Signatures show it."""
    also_takes: tuple[str, ...] = ()
    """Other kinds that may be wired into a port of this one."""
    also_takes_one: tuple[str, ...] = ()
    """Those that may be wired in if they have only one layer."""
    read: Callable[..., Any] | None = None
    reader_name: str | None = None
    """The function in `toolbox` with which a script reads it. Without one, a script gives a path."""
    endings: tuple[str, ...] = ()
    """The endings that show that a file holds this kind."""
    options: type[Args] | None = None
    """The keywords of `read`."""
    outline: Callable[..., Outline] | None = None
    """Called like `read`, but it must be quick."""
    complete: Callable[[Any], None] | None = None
    """Computes what a value has put off and its file must hold. Saving calls it before a writer."""
    writers: Mapping[str, Callable[[Any, Path], None]] = field(default_factory=dict)
    """The function that saves it, for each file ending."""
    block_writers: Mapping[str, Callable[[Any, Path], BlockWriter]] = field(default_factory=dict)
    """In place of `writers`, for a value with a `grid` that is saved in the same pass as the maps."""
    charts: Callable[[Any], dict[str, Any]] | None = None
    """Tables with a chart, by title. The preview shows all, and a picture the first."""
    pack: Callable[[Any], Any] | None = None
    """Turns it into plain data and arrays for the cache, or raises `TypeError` if that would change it."""
    unpack: Callable[[Any], Any] | None = None

    def take(self, given: Any) -> Any:
        """Make the value for a port from whatever the user passed."""
        if self.read and isinstance(given, str | PathLike):
            read = self.read(given)  # a raster knows its files, which need not be all of a folder
            return read if isinstance(read, Raster) else record_sources(read, [expand_home(given).resolve()])
        value = self.convert(given) if self.convert else None
        if value is None and not isinstance(given, self.declared_as):
            raise ToolboxError(f"it needs a {self.name}, not {_describe_value(given)}.")
        return given if value is None else value


KINDS: dict[str, Kind] = {}


def register_kind(kind: Kind) -> Kind:
    KINDS[kind.name] = kind
    return kind


def find_kind_for(annotation: Any) -> Kind | None:
    if not (isinstance(annotation, type) and issubclass(annotation, Value)):
        return None
    return next(kind for kind in KINDS.values() if kind.declared_as is annotation)


def find_kind_holding(value: Any) -> Kind | None:
    for kind in KINDS.values():
        if kind.holds(value) if kind.holds else isinstance(value, kind.declared_as):
            return kind
    return None


def _describe_value(given: Any) -> str:
    if kind := find_kind_holding(given):
        return f"a {kind.name}"
    if outputs := getattr(given, "available", None):
        return f"all outputs of a tool. Pick one of them: {', '.join(outputs)}"
    if hasattr(given, "summary") and hasattr(given, "id"):
        return f"the tool {given.id} itself. Call it, as in {given.id}()"
    return f"a value of type {type(given).__name__}"
