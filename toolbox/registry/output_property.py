"""The attribute through which one of a tool's several outputs is read."""

from importlib import import_module  # noqa: F401 (the annotation of a table calls it)
from typing import Any, Self, get_args

from toolbox.base.provenance import get_origins, record_sources
from toolbox.errors import ToolboxError
from toolbox.values import Deferred, Table


class OutputProperty(property):
    """Computes a deferred output when it is first read.

    Completion in a notebook reads every plain attribute, which could start a long computation. Of a
    property it reads only the annotation.
    """

    @classmethod
    def of(cls, name: str, annotation: Any) -> Self:
        def read(outputs: Any) -> Any:
            value = vars(outputs)[name]
            if value is None and name in outputs._withheld:
                raise ToolboxError(f'there is no output "{name}": {outputs._withheld[name]}')
            return (
                record_sources(value.get(), origins=get_origins(value))
                if isinstance(value, Deferred)
                else value
            )

        declared = (get_args(annotation) or [annotation])[0]
        read.__annotations__ = {
            "return": "import_module('pandas').DataFrame" if declared is Table else declared
        }
        return cls(read)

    def __get__(self, outputs: Any, owner: type | None = None, /) -> Any:
        if outputs is None:  # Otherwise pydantic would take the property for a default in a subclass.
            raise AttributeError("an output belongs to the result of a call")
        return super().__get__(outputs, owner)
