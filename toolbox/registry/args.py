"""The base classes of a tool's arguments and outputs."""

from collections.abc import Iterator, KeysView, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Self, TypeVar, Union, get_args, get_origin

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo

from toolbox.base import names
from toolbox.base.feedback import Note
from toolbox.errors import ToolboxError
from toolbox.registry.hints import Captions
from toolbox.registry.output_property import OutputProperty
from toolbox.values import Grid, Value, require_shared_grid
from toolbox.values.exact import keep_exact

Mark = TypeVar("Mark")


def _as_name(value: Any) -> Any:
    """Turn a whole number into text, because YAML reads the band 1985 as a number."""
    return str(int(value)) if type(value) in (int, float) and value % 1 == 0 else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _require_distinct(given: list[str]) -> list[str]:
    if twice := names.find_repeated(given):
        raise ValueError(f"{names.quote_names(twice)} is listed twice")
    return given


Name = Annotated[str, BeforeValidator(_as_name)]
Number = Annotated[float, BeforeValidator(lambda value: keep_exact(value, "a setting"))]
"""A value of a cell, which may be an id."""
Names = Annotated[list[Name], BeforeValidator(_as_list), AfterValidator(_require_distinct)]


def _require_ascending(pair: list[float]) -> list[float]:
    if pair[0] >= pair[1]:
        raise ValueError("it should be a low and then a high quantile")
    return pair


Quantile = Annotated[float, Field(ge=0, le=1)]
QuantileRange = Annotated[
    list[Quantile],
    Field(min_length=2, max_length=2),
    AfterValidator(_require_ascending),
    Captions("low", "high"),
]


class Only:
    """Marks a setting that applies only when another has one of these values."""

    def __init__(self, setting: str, *values: str) -> None:
        self.setting, self.values = setting, values

    def __str__(self) -> str:
        *others, last = self.values
        return f"{', '.join(others)} or {last}" if others else last


@dataclass(frozen=True, eq=False)
class Variants:
    """Marks a setting whose type, default or help depends on the value of another."""

    setting: str
    models: Mapping[str, type["Args"]]
    """For each value, the model that declares the marked setting."""


@dataclass(frozen=True)
class Needs:
    """Marks a setting that applies only when an input is given."""

    port: str


def list_choices(field: FieldInfo) -> list[tuple[Any, bool]]:
    """List the types that a field allows, apart from None. Each says whether it is in a list or mapping."""
    is_union = get_origin(field.annotation) in (Union, UnionType)
    members = get_args(field.annotation) if is_union else (field.annotation,)
    return [
        (get_args(member)[-1], True) if get_origin(member) in (list, dict) else (member, False)
        for member in members
        if member is not NoneType
    ] or [(NoneType, False)]


def list_port_names(model: type[BaseModel]) -> list[str]:
    """List the fields that carry a value, such as a map, and so can be wired."""
    first_types = {name: list_choices(field)[0][0] for name, field in model.model_fields.items()}
    return [
        name for name, first in first_types.items() if isinstance(first, type) and issubclass(first, Value)
    ]


class Args(BaseModel):
    """A tool's inputs and settings. A field whose type is a kind of value is an input."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def specialise(cls, given: Mapping[str, Any]) -> type[Self]:
        """Return the model that checks these arguments. An override can add settings that plug-ins bring."""
        return cls

    @classmethod
    def from_given(cls, given: Mapping[str, Any], what: str = "setting") -> Self:
        """Make the arguments, or raise an error that lists all that is wrong with them."""
        ports = list_port_names(cls)
        plain = {key: value if key in ports else as_plain(value) for key, value in given.items()}
        model = cls.specialise(plain)
        try:
            return model(**plain)
        except ValidationError as error:
            raise BadArguments(dict(_list_problems(model, error, what, plain))) from None

    @model_validator(mode="after")
    def _check_settings_apply(self) -> Self:
        problems = {
            name: f'"{name}" is a setting for {only.setting} {only}, but {only.setting} is '
            f"{getattr(self, only.setting)}. Remove it, or change {only.setting}."
            for name, only in self.find_marked(Only).items()
            if name in self.model_fields_set and getattr(self, only.setting) not in only.values
        }
        problems |= {
            name: f'"{name}" applies only with the input "{needs.port}". Remove it.'
            for name, needs in self.find_marked(Needs).items()
            if self.given(name) and not self.given(needs.port)
        }
        if problems:
            raise BadArguments(problems)
        return self

    @classmethod
    def find_marked(cls, mark: type[Mark]) -> dict[str, Mark]:
        fields = cls.model_fields.items()
        return {name: m for name, field in fields for m in field.metadata if isinstance(m, mark)}

    def given(self, *fields: str) -> list[str]:
        """List those of the fields that the user gave a value."""
        return [f for f in fields if f in self.model_fields_set and getattr(self, f) is not None]

    def one_grid(self, *ports: str) -> Grid:
        """Give the grid of the maps in these ports, or raise an error that says how they differ."""
        grids = {f'"{port}"': getattr(getattr(self, port), "grid", None) for port in ports}
        known = {name: grid for name, grid in grids.items() if grid}
        return require_shared_grid(known) if known else Grid(0, 0)  # a check may know none of them


class BadArguments(ToolboxError):
    """Problems by the name of the argument, so that each can be shown at its own line."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("\n".join(problems.values()))
        self.problems = problems


def as_plain(value: Any) -> Any:
    """Turn numpy and pandas objects into Python's own, so that a count stays an integer."""
    if hasattr(value, "to_wkt"):  # It is a CRS of rasterio or pyproj.
        return value.to_wkt()
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return {as_plain(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind == "M":
        return np.datetime_as_string(np.asarray(value)).tolist()
    if isinstance(value, np.generic) or hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [as_plain(item) for item in value] if isinstance(value, list | tuple | range | KeysView) else value


def _list_problems(
    model: type[Args], error: ValidationError, what: str, given: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    by_name: dict[str, list[Any]] = {}
    for detail in error.errors():
        if not detail["loc"]:  # A validator of the whole model names no argument.
            raise ToolboxError(detail["msg"].removeprefix("Value error, ")) from None
        by_name.setdefault(str(detail["loc"][0]), []).append(detail)
    for name, details in by_name.items():
        if name not in model.model_fields:
            yield name, names.describe_unknown(name, model.model_fields, what)
            continue
        role = "input" if name in list_port_names(model) else what
        help = " ".join((model.model_fields[name].description or "").split())
        if details[0]["type"] == "missing":
            yield name, f'the {role} "{name}" is missing. {help}'
        else:
            causes = dict.fromkeys(
                d["msg"].replace("Input should", "it should").removeprefix("Value error, ") for d in details
            )
            shown = repr(details[0]["input"])[:60]
            is_gap = details[0]["input"] is None and given.get(name) is not None
            fault = "has an empty item" if is_gap else f"cannot be {shown}"
            yield name, f'the {role} "{name}" {fault}: {", or ".join(causes)}. {help}'


class Outputs(BaseModel):
    """The outputs of a tool that has several. One that does not apply is None."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)
    _notes: list[Note] = PrivateAttr(default_factory=list)
    _withheld: dict[str, str] = PrivateAttr(default_factory=dict)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for name, field in cls.model_fields.items():
            setattr(cls, name, OutputProperty.of(name, field.annotation))

    def __dir__(self) -> list[str]:
        """Completion offers the outputs, without the many methods of pydantic."""
        return [*type(self).model_fields, "notes"]

    def _withhold(self, name: str, reason: str) -> None:
        """Make it an error to read an absent output that users will expect, where None would tell nothing."""
        self._withheld[name] = reason

    @property
    def available(self) -> dict[str, Any]:
        """The outputs that apply, some of them still `Deferred`."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def notes(self) -> list[str]:
        """The choices that the tool made, and its warnings."""
        return [note.text for note in self._notes]

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__}: {', '.join(self.available)}", *self.notes]
        return "\n  ".join(lines)

    __str__ = __repr__
