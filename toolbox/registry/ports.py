"""The inputs and outputs of a tool, as they follow from its declaration."""

from dataclasses import dataclass

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from toolbox.registry.args import list_choices
from toolbox.registry.kinds import Kind, find_kind_for


@dataclass(frozen=True)
class Port:
    kind: Kind
    help: str
    is_required: bool
    takes_many: bool
    """Whether it takes a list of values, or a mapping from names to values."""
    is_setting_too: bool
    """Whether it may be given as text, such as the name of a column."""


def ports_of(model: type[BaseModel]) -> dict[str, Port]:
    found = {name: _find_port(field) for name, field in model.model_fields.items()}
    return {name: port for name, port in found.items() if port}


def _find_port(field: FieldInfo) -> Port | None:
    types, many = zip(*list_choices(field), strict=True)
    kinds = [find_kind_for(each) for each in types]
    if kinds[0] is None:
        return None
    return Port(kinds[0], field.description or "", field.is_required(), many[0], None in kinds)
