"""The register of learners, and the settings by which a tool offers them."""

import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from pydantic import Field, create_model, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Only
from toolbox.registry.args import Variants
from toolbox.registry.tool import load_plug_ins
from toolbox.tools.ml import learners
from toolbox.tools.ml.learners.protocol import Learner

LearnerClass = type[Learner[Any]]
Declared = TypeVar("Declared", bound=LearnerClass)

_DEFAULT = "random_forest"
_KEPT_BY_MODELS = {"method", "estimate", "estimator", "weighs_classes"}
_LEARNERS: dict[str, LearnerClass] = {}


class LearnerChoice(Args):
    """The base of a tool that fits. It gains the setting `method`, and the settings of every learner."""

    if TYPE_CHECKING:
        method: str = _DEFAULT

    @classmethod
    def specialise(cls, given: Mapping[str, Any]) -> type[Self]:
        known, method = load_learners(), str(given.get("method"))
        declared = cls.__bases__[0] if "method" in cls.model_fields else cls
        return _add_learner_settings(declared, tuple(known.values()), known.get(method, known[_DEFAULT]))

    @model_validator(mode="after")
    def _check_learner(self) -> Self:
        self.make_learner()  # A learner may have validators of its own.
        return self

    @property
    def learner_class(self) -> LearnerClass:
        return find_learner(self.method)

    def make_learner(self, changes: Mapping[str, Any] = {}) -> Learner[Any]:
        """Return the chosen learner with its settings, and without the tool's inputs."""
        chosen = self.learner_class
        given = {name: getattr(self, name) for name in chosen.model_fields if name in self.model_fields_set}
        if changes:
            return LearnerChoice.from_given({"method": self.method, **given, **changes}).make_learner()
        return chosen.from_given(given)


def register_learner(method: str) -> Callable[[Declared], Declared]:
    """Declare a subclass of `Learner`, which every tool that fits then offers as this `method`."""

    def register(learner: Declared) -> Declared:
        if problem := next(_list_problems(method, learner), None):
            raise ToolboxError(f'the learner "{method}" cannot be registered: {problem}.')
        learner.method = method
        _LEARNERS[method] = learner
        return learner

    return register


def load_learners() -> dict[str, LearnerClass]:
    """Return all learners by their method: the default, then our others, then those of plug-ins."""
    _import_own_learners()
    load_plug_ins()
    order = sorted(_LEARNERS, key=lambda name: (name != _DEFAULT, not _is_ours(_LEARNERS[name]), name))
    return {name: _LEARNERS[name] for name in order}


def find_learner(method: str) -> LearnerClass:
    known = load_learners()
    if method not in known:
        raise ToolboxError(
            f'the model was fitted with the method "{method}", which is not installed here. Install the '
            f"plug-in that adds it, or a newer toolbox. The known methods are {names.format_list(known)}."
        )
    return known[method]


def restore_learner(settings: Mapping[str, Any]) -> Learner[Any] | None:
    """Return the learner of a model with these settings. An imported model has none."""
    if "estimator" in settings:
        return None
    learner = find_learner(settings["method"])
    return learner.from_given({name: settings[name] for name in learner.model_fields if name in settings})


@cache
def _import_own_learners() -> None:
    """A module in this folder registers its learner when it is imported, so no list names them."""
    for module in pkgutil.iter_modules(learners.__path__):
        import_module(f"{learners.__name__}.{module.name}")


def _is_ours(learner: LearnerClass) -> bool:
    return learner.__module__.startswith("toolbox.")


def _list_problems(method: str, learner: LearnerClass) -> Iterator[str]:
    if not _is_ours(learner):
        _import_own_learners()
    if method in _LEARNERS and _LEARNERS[method].__module__ != learner.__module__:
        yield f"{_LEARNERS[method].__module__} has taken that name. Choose another"
    if inspect.isabstract(learner):
        yield f"it lacks {names.quote_names(sorted(learner.__abstractmethods__))}"
    for name, field in learner.model_fields.items():
        is_replaced = name in Learner.model_fields and _describe(field) != _describe(
            Learner.model_fields[name]
        )
        if name in _KEPT_BY_MODELS or is_replaced or _is_taken(name, LearnerChoice):
            yield f'the tools that fit already use the name "{name}". Rename that setting'
        if field.default is PydanticUndefined:
            yield f'its setting "{name}" has no default. Give it a plain value'


def _is_taken(name: str, args: type[Args]) -> bool:
    """Tell whether the arguments of a tool declare this name, apart from the settings of learners."""
    if "method" in args.model_fields:
        return False
    is_own = name in args.model_fields or hasattr(args, name)
    return is_own or any(_is_taken(name, subclass) for subclass in args.__subclasses__())


@cache
def _add_learner_settings(declared: Any, known: tuple[LearnerClass, ...], chosen: LearnerClass) -> Any:
    """Build a tool's arguments. Where learners give one name to different settings, the chosen one counts."""
    summaries = (f"{each.method}: {_summarise(each)}" for each in known)
    description = " ".join(["The learner that fits the model.", *summaries])
    methods: Any = tuple(each.method for each in known)
    fields: dict[str, Any] = {"method": (Literal[methods], Field(_DEFAULT, description=description))}
    for name in dict.fromkeys(name for each in known for name in each.model_fields):
        owners = {each.method: each for each in known if name in each.model_fields}
        field = copy(owners.get(chosen.method, next(iter(owners.values()))).model_fields[name])
        field.metadata, field.exclude = list(field.metadata), None
        if len(owners) < len(known):
            field.metadata.append(Only("method", *owners))
        if any(_describe(each.model_fields[name]) != _describe(field) for each in owners.values()):
            field.metadata.append(Variants("method", owners))
        fields[name] = field.annotation, field
    return create_model(declared.__name__, __base__=declared, __module__=declared.__module__, **fields)


def _summarise(learner: LearnerClass) -> str:
    return " ".join((learner.__doc__ or "A plug-in adds it.").split("\n\n")[0].split())


def _describe(field: FieldInfo) -> tuple[Any, ...]:
    limits = [mark for mark in field.metadata if not isinstance(mark, Only)]
    return field.annotation, field.default, field.description, limits
