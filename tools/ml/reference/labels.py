"""Matches the reference labels, which are names or codes, with the classes of a map."""

from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.ml.records.target import MOST_CLASSES
from toolbox.tools.ml.reference.census import Classes
from toolbox.values import Map, Table
from toolbox.values.table.columns import Label, as_labels, label_of
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import list_attribute_names

_MUCH_BETTER = 0.3  # of all points


class Comparison(NamedTuple):
    classes: list[Label]
    """Those of the map and of the reference in the order of their codes, and then those without a code."""
    areas: Floats
    """The mapped area of each class."""
    mapped: Ints
    reference: Ints
    """For each point, the position of its class. It is -1 without a label or off the map."""


def compare_labels(table: Table, column: str, found: Classes) -> Comparison:
    """Codes that share a name are one class."""
    map = found.layer
    positions, labels = as_labels(table[column])
    if len(labels) > MOST_CLASSES or any(isinstance(label, float) for label in labels):
        raise ToolboxError(
            f'"{column}" must hold the names or codes of at most {MOST_CLASSES:,} classes, but it has '
            f"{names.format_list(labels, 4)}. Name another column."
        )
    own_legend = {c.name: code for code, c in description_of(table)[column].categories.items()}
    codes = [_find_code(label, map, own_legend) for label in labels]
    spellings = {names.simplify_name(str(label)): str(label) for label in reversed(labels)}
    named = [
        spellings[names.simplify_name(str(label))] if code is None else map.class_name(code)
        for label, code in zip(labels, codes, strict=True)
    ]
    positions = np.where(found.positions < 0, -1, positions)
    used = np.unique(positions[positions >= 0]).tolist()
    if not used:
        raise ToolboxError(f'no point on the map has a label in "{column}". Fill it, or name another column.')

    coded = {*found.codes.tolist(), *(code for i in used if (code := codes[i]) is not None)}
    classes = list(
        dict.fromkeys([*(map.class_name(code) for code in sorted(coded)), *(named[i] for i in used)])
    )
    position_of = {name: position for position, name in enumerate(classes)}
    of_codes = np.array([position_of[name] for name in found.names])
    mapped = np.append(of_codes, -1)[found.positions]
    reference = np.array([*(position_of.get(name, -1) for name in named), -1])[positions]

    _check_lacking_classes(column, [named[i] for i in used], found)
    _refuse_other_codes(table, column, map, labels, named)
    _warn_of_shuffled_codes(column, mapped[reference >= 0], reference[reference >= 0], classes)
    are_codes = all(name.lstrip("-").isdecimal() and name == str(int(name)) for name in classes)
    shown: list[Label] = [int(name) if are_codes else name for name in classes]
    areas = np.bincount(of_codes, found.areas, len(classes)).astype(np.float64)
    return Comparison(shown, areas, mapped, reference)


def _find_code(label: Label, map: Map, own_legend: dict[str, int]) -> float | None:
    """The map's legend comes first. For a map without one, the column's own legend gives the code."""
    if name := names.match(str(label), dict.fromkeys(c.name for c in map.categories.values())):
        return min(map.codes_of(name))
    if not isinstance(label, str):
        return int(label)
    if label in own_legend and not _has_names(map):
        return own_legend[label]
    try:
        return label_of(number) if (number := float(label)) % 1 == 0 else None
    except ValueError:
        return None


def _has_names(map: Map) -> bool:
    return any(category.name != str(code) for code, category in map.categories.items())


def _check_lacking_classes(column: str, observed: list[str], found: Classes) -> None:
    lacking = [name for name in dict.fromkeys(observed) if name not in found.names]
    if set(lacking) == set(observed):
        remedy = (
            "Use the map's names or codes" if _has_names(found.layer) else "The map has no names: use codes"
        )
        raise ToolboxError(
            f'"{column}" holds {names.format_list(lacking, 4)}, none of which is a class of the map '
            f"({names.format_list(found.names)}). {remedy}, or give the map these classes with "
            "raster.reclassify."
        )
    if lacking:
        guesses = {
            name: names.find_nearest_name(name, found.names) for name in lacking if not name.isdecimal()
        }
        hints = "".join(f' Is "{name}" meant to be "{near}"?' for name, near in guesses.items() if near)
        feedback.warn(
            f"The map has no cell of the reference classes {names.format_list(lacking)}. They get an area, "
            f"and their points count as errors of the map.{hints}"
        )


def _refuse_other_codes(table: Table, column: str, map: Map, labels: list[Label], named: list[str]) -> None:
    """Refuse codes if another column gives them the map's names, but not as the map does."""
    if not _has_names(map) or any(isinstance(label, str) for label in labels):
        return
    legend, positions = {c.name for c in map.categories.values()}, as_labels(table[column])[0]
    for other in list_attribute_names(table):
        if other == column or table[other].dtype.kind != "O" or description_of(table)[other].categories:
            continue
        theirs, texts = as_labels(table[other])
        pairs = np.unique([positions, theirs], axis=1) if len(texts) == len(labels) else np.empty((2, 0))
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        for ours, text in pairs.T.tolist() if pairs.shape[1] == len(labels) else ():
            if (name := names.match(str(texts[text]), legend)) and name != named[ours]:
                raise ToolboxError(
                    f'the codes in "{column}" are not those of the map: {labels[ours]} is "{texts[text]}" in '
                    f'the column "{other}", but the map gives that class the code '
                    f'{min(map.codes_of(name)):g}. Set column to "{other}".'
                )


def _warn_of_shuffled_codes(column: str, mapped: Ints, reference: Ints, classes: list[str]) -> None:
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, (reference, mapped), 1 / len(mapped))
    if counts.max(axis=1).sum() - np.trace(counts) < _MUCH_BETTER:
        return
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(counts, maximize=True)
    if (best := counts[rows, columns].sum()) - np.trace(counts) >= _MUCH_BETTER:
        worst = np.argmax(counts[rows, columns] * (rows != columns))
        feedback.warn(
            f"Only {np.trace(counts):.0%} of the points agree with the map, but {best:.0%} would with the "
            f'classes in another order, such as {classes[worst]} in "{column}" for {classes[columns[worst]]} '
            "on the map. Check that both use the same codes."
        )
