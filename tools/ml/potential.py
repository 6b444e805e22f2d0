from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, ClassesOf, Name, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.ml.files.kinds import Model
from toolbox.tools.ml.learners.registry import LearnerChoice
from toolbox.tools.ml.models import validation
from toolbox.tools.ml.models.arguments import SupportArgs
from toolbox.tools.ml.models.class_maps import ClassMaps
from toolbox.tools.ml.models.cross_fitting import fit_model
from toolbox.tools.ml.models.landscape import map_lacking
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.per_class import ModelPerClass
from toolbox.tools.ml.models.tables import tabulate_learnt_importance
from toolbox.tools.ml.records.cases import CellReader
from toolbox.tools.ml.records.cell_sample import CellSource, find_category_names
from toolbox.tools.ml.records.class_sample import ClassSampler
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.records import find_categorical
from toolbox.tools.ml.records.target import Target
from toolbox.tools.ml.records.training import Sampling, Training, report_left_out
from toolbox.values import Map, Stack, Table, later
from toolbox.values.raster.description import check_comparable


class _Data(Args):
    landscape: Map
    """The map of classes."""
    drivers: Stack
    """The layers that explain where the classes are. The models take them in the order of their names."""
    later: Map | None = None
    """A map of the same classes at a later time."""
    cells: Map | None = None
    """A map that limits the training records to the cells where it is not zero."""
    cv: Scheme | None = None
    """The cross-validation scheme. Folds are made from each class's own cells."""
    target: Literal["presence", "expansion"] | None = None
    """What each class's model learns. presence is where the class is, and expansion is where it appeared
    among the cells that lacked it. The default is expansion if later is given."""
    classes: Annotated[list[int | Name] | int | None, ClassesOf("landscape")] = None
    """The classes to model, by code or category name. The default is the classes of both maps."""
    balance: bool = False
    """Whether the larger of the drawn presences and absences is cut to the size of the smaller."""


class Potential(SupportArgs, LearnerChoice, Sampling, _Data):
    @model_validator(mode="after")
    def _has_later(self) -> Self:
        if self.target == "expansion" and self.later is None:
            raise ToolboxError(
                'expansion needs the input "later", a later map. Add it, or set target to presence.'
            )
        return self

    @property
    def is_expansion(self) -> bool:
        return self.later is not None and self.target != "presence"


class Potentials(Outputs):
    potential: Stack
    """A layer per class, named by the class, wherever the drivers have a value."""
    importance: Table
    """A row for each class, with each driver's share of the importance. A row sums to 1."""
    model: Model
    """A model for each class, with which ml.predict can run a scenario."""
    support: Stack | None = None
    """The support of each class against its own records, unless support is none. Under expansion, a cell that
    already has the class has no state."""
    scores: Table | None = None
    """The cross-validation scores of each class, as in ml.fit. It needs a cv."""
    heldout: Table | None = None
    """The held-out predictions of each class. It needs a cv."""
    confusion: Table | None = None
    """The counts of observed against predicted cells for each class. It needs a cv."""
    roc: Table | None = None
    """The ROC curve of each class's held-out predictions. It needs a cv."""


def _foresee(args: Potential) -> Foresight:
    args.one_grid("landscape", "drivers", "later", "cells")
    if args.drivers.names:
        find_categorical(args.categorical, args.drivers.names)
    outputs = [
        "potential",
        "importance",
        *(["support"] if args.support != "none" else []),
        *(validation.OUTPUTS_OF_CLASSES if args.cv else ()),
    ]
    return dict.fromkeys(outputs, Outline()) | {
        "model": Outline(args.drivers.names, code=(args.learner_class,))
    }


@tool("ml.potential", Potential, foresee=_foresee, keywords=["suitability", "land change", "transition"])
def potential(args: Potential, *, model: ModelPerClass | None = None) -> Potentials:
    """Map the potential of each land class, by fitting one model per class.

    Only the sampled cells are held in memory. A class with nothing to learn from is left out with a warning,
    unless it is listed under classes. The potentials of a cell do not sum to 1.

    Example:
        >>> import numpy as np
        >>> from toolbox.tools import ml
        >>> height, noise = np.random.default_rng(0).random((2, 20, 20))
        >>> cover = np.where(height > 0.5, 2, 1)
        >>> found = ml.potential(landscape=cover, drivers={"height": height, "noise": noise})
        >>> found.potential.names
        ('1', '2')
    """
    grid = args.one_grid("landscape", "drivers", "later", "cells")
    targets = (
        [args.landscape, args.later] if args.later is not None and args.is_expansion else [args.landscape]
    )
    check_comparable(targets)
    layers = sorted(args.drivers.layers, key=lambda layer: layer.name)
    model = model or _fit(args, CellSource(grid, layers, targets, args.cells))

    def reader(cells: Map | None) -> CellReader:
        return CellReader(model.predictors, args.drivers, cells, None, grid)

    masks = {c: map_lacking(args.landscape, c) if args.is_expansion else None for c in model.classes}
    maps = ClassMaps(model, reader(None), {c: reader(mask) for c, mask in masks.items()}, args.support)
    return Potentials(
        potential=maps.probability(),
        importance=later(lambda: tabulate_learnt_importance(model)),
        model=model,
        support=maps.states(),
        **(validation.make_validation_outputs(model) if args.cv else {}),
    )


def _fit(args: Potential, source: CellSource) -> ModelPerClass:
    categorical = find_categorical(args.categorical, args.drivers.names)
    sampler = ClassSampler(source)
    if not sampler.usable:
        raise source.make_nothing_usable_error()
    what = "expansion" if args.is_expansion else "presence"
    unused = ' The input "later" is not used.' if args.later is not None and not args.is_expansion else ""
    feedback.note(f"Target: the {what} of each class.{unused}")
    report_left_out(source, sampler.usable)
    wanted = (
        sampler.classes
        if args.classes is None
        else _choose_classes(args.classes, sampler.classes, source.targets)
    )
    learnable = [c for c in wanted if all(sampler.sizes(c))]
    drawn = sampler.draw(learnable, args.sample, args.stratify, args.balance, args.seed)
    for c in (c for c in wanted if c not in drawn):
        cause = _explain_unfit(sampler.sizes(c), args.is_expansion)
        if args.classes is not None:
            raise ToolboxError(f"class {c} has nothing to learn from: {cause}. Or take it out of classes.")
        feedback.warn(f"Class {c} is left out, as it has nothing to learn from: {cause}.")
    if not drawn:
        raise ToolboxError(
            "no class has anything to learn from: "
            f"{_explain_unfit(sampler.sizes(wanted[0]), args.is_expansion)}."
        )

    sampling = args.model_dump(include={"sample", "stratify", "balance", "seed"})
    models: dict[Any, SingleModel] = {}
    for c, (cells, values) in feedback.track_progress(drawn.items(), "Fitting classes", len(drawn)):
        observed = (values[-1] == c).astype(np.float64)
        feedback.note(
            f"Class {c}: learning from {len(cells):,} cells, {observed.sum():,.0f} of them presences."
        )
        sizes = sampler.sizes(c)
        design = Design.from_counts(
            "rebalanced" if args.balance else "representative", sizes, source.area_of(sum(sizes), cells)
        )
        records = replace(source.records(cells, values, categorical), design=design)
        training = Training(records, Target(f"class {c}", (0, 1)), observed)
        with locate_errors(f"class {c}"):
            models[c] = fit_model(args.make_learner(), training, args.cv, sampling)
    labels = find_category_names(source.targets[-1], list(models)) or find_category_names(
        args.landscape, list(models)
    )
    target = Target(source.targets[-1].name, tuple(models), labels).with_legend(source.targets[-1])
    return ModelPerClass(target, models, args.landscape.name if args.is_expansion else None)


def _choose_classes(given: Any, found: Sequence[int], maps: Sequence[Map]) -> list[int]:
    codes = {
        category.name: code for map in maps for code, category in map.categories.items() if code in found
    }
    codes |= {str(code): code for code in found}
    with locate_errors('setting "classes"'):
        wanted = [
            codes[names.find(str(c), codes, "class")] for c in (given if isinstance(given, list) else [given])
        ]
        if not wanted or len(set(wanted)) < len(wanted):
            raise ToolboxError("list each class once, and at least one.")
    return wanted


def _explain_unfit(sizes: list[int], is_expansion: bool) -> str:
    if all(sizes):
        return "the sample holds no presence or no absence. Set stratify, or draw more"
    if is_expansion:
        fact = "it takes over every other cell" if sizes[1] else "it never expands into a usable cell"
        return f'{fact}. Check that "later" is the later map'
    return ("it covers every usable cell" if sizes[1] else "no usable cell has it") + ". Check the maps"
