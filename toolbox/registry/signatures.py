"""The signatures and docstrings of tools and readers, which follow from their declarations."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from toolbox.registry.args import Args, Name, Needs, Only, Outputs
from toolbox.registry.hints import ClassesOf, Crs
from toolbox.registry.kinds import find_kind_for
from toolbox.values.python_types import CrsLike

F = TypeVar("F", bound=Callable[..., Any])

EXAMPLE = "\n\nExample:\n"
"""In a docstring, this starts the example, which only Python's help shows."""
_WIDTH = 100


def list_keywords(fields: Mapping[str, FieldInfo]) -> list[inspect.Parameter]:
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty
            if field.is_required()
            else field.get_default(call_default_factory=True),
            annotation=_find_given_type(field.rebuild_annotation()),
        )
        for name, field in fields.items()
    ]


def _find_given_type(declared: Any, is_item: bool = False) -> Any:
    """Widen the type that a tool receives to all that a caller may give for it."""
    origin, parts = get_origin(declared), get_args(declared)
    if kind := find_kind_for(declared):
        return kind.given_as or (declared | str | PathLike[str] if kind.read else declared)
    if origin is Annotated:
        if get_args(Crs)[1] in parts[1:]:
            return CrsLike
        if is_item and get_args(Name)[1] in parts[1:]:
            return str | int
        return _find_given_type(parts[0], is_item or any(isinstance(mark, ClassesOf) for mark in parts[1:]))
    if origin in (Union, UnionType):
        return reduce(or_, (_find_given_type(part, is_item) for part in parts))
    if origin in (list, dict):
        item = _find_given_type(parts[-1], is_item=True)
        generic: Any = Mapping if origin is dict else Sequence if find_kind_for(parts[0]) else Collection
        several = generic[Any, item] if origin is dict else generic[item]
        return item | several if find_kind_for(parts[-1]) else several
    return declared


def format_type(annotation: Any, name_type: Callable[[Any], str] = lambda named: named.__name__) -> str:
    """Write an annotation as source code. `name_type` gives the name of each class and alias in it."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in (None, NoneType, ...):
        return "..." if annotation is ... else "None"
    if origin is Annotated:
        return format_type(parts[0], name_type)
    if origin is Literal:
        return f"{name_type(Literal)}[{', '.join(map(repr, parts))}]"
    if origin in (Union, UnionType):
        return " | ".join(format_type(part, name_type) for part in parts)
    if origin and parts:
        return f"{name_type(origin)}[{', '.join(format_type(part, name_type) for part in parts)}]"
    return name_type(annotation) if hasattr(annotation, "__name__") else repr(annotation)


def write_docstring(text: str, fields: Mapping[str, FieldInfo], returned: Any = None) -> str:
    """Add a section for the arguments and one for the outputs, before any example in `text`."""
    text, _, example = text.partition(EXAMPLE)
    sections = {
        "Parameters": "\n".join(
            _describe_keyword(keyword, fields[keyword.name]) for keyword in list_keywords(fields)
        ),
        "Returns": "\n".join(_describe_outputs(returned)) if returned else "",
        "Examples": textwrap.dedent(example),
    }
    parts = (f"{title}\n{'-' * len(title)}\n{body}" for title, body in sections.items() if body)
    return "\n\n".join([text, *parts])


def _describe_keyword(keyword: inspect.Parameter, field: FieldInfo) -> str:
    facts = [format_type(keyword.annotation)]
    facts.append("required" if field.is_required() else f"default {keyword.default!r}")
    for only in (mark for mark in field.metadata if isinstance(mark, Only)):
        facts.append(f"only with {only.setting}={' or '.join(map(repr, only.values))}")
    facts += [f"only with {mark.port}" for mark in field.metadata if isinstance(mark, Needs)]
    return _describe(keyword.name, ", ".join(facts), field)


def _describe_outputs(returned: Any) -> Iterable[str]:
    if not (isinstance(returned, type) and issubclass(returned, Outputs)):
        return [format_type(returned)]
    return (
        _describe(name, format_type(field.annotation), field) for name, field in returned.model_fields.items()
    )


def _describe(name: str, facts: str, field: FieldInfo) -> str:
    lines = textwrap.wrap(" ".join((field.description or "").split()), _WIDTH)
    return "\n    ".join([f"{name} : {facts}", *lines])


def show_options(options: type[Args]) -> Callable[[F], F]:
    """Show the fields of `options` in the signature and the help of a reader, in place of its `**options`."""

    def decorate(reader: Any) -> Any:
        own = inspect.signature(reader)
        named = [each for each in own.parameters.values() if each.kind is not each.VAR_KEYWORD]
        reader.__signature__ = own.replace(parameters=[*named, *list_keywords(options.model_fields)])
        reader.__doc__ = write_docstring(inspect.getdoc(reader) or "", options.model_fields)
        return reader

    return decorate
