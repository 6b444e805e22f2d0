from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.errors import ToolboxError
from toolbox.registry import Args, Captions, ClassesOf, Name, Number, Outline, tool
from toolbox.values import Category, Cells, Map
from toolbox.values.exact import refuse_rounding
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.masks import choose_narrowest_type, from_floats, make_lookup
from toolbox.values.raster.palette import GivenColour, set_colours

Range = Annotated[
    list[Number | None], Field(min_length=3, max_length=3), Captions("from", "under", "new value")
]

_FEW_CLASSES = 8  # Up to this many classes, comparing is faster than looking up.


class Reclassify(Args):
    map: Map
    """The map of values or classes to change."""
    classes: Annotated[
        dict[Name, Number | None] | None, ClassesOf("map"), Captions("old class", "new value")
    ] = None
    """The new value for each old one, which is given as its code or its category name. null stands for no
    data."""
    ranges: list[Range] | None = None
    """The new value for each range of old ones, as [from, under, new value]. null leaves an end open, and the
    first rule that fits wins."""
    other: Literal["keep", "nodata"] | Number = "keep"
    """What becomes of values that no rule names."""
    labels: Annotated[dict[Name, str] | None, Captions("new value", "name")] = None
    """A category name for each new value."""
    colours: Annotated[dict[Name, GivenColour] | None, ClassesOf("map"), Captions("class", "colour")] = None
    """A colour for each class of the result, which is given as its code or its name. A colour is a name such
    as darkgreen, or a code such as "#117733" in quotes. Files and figures keep it."""

    @model_validator(mode="after")
    def _has_rules(self) -> Self:
        if not (self.classes or self.ranges or ((self.labels or self.colours) and self.other == "keep")):
            raise ToolboxError(
                "it needs the setting classes or ranges, unless it only gives labels or colours."
            )
        if any(low is not None and high is not None and low >= high for low, high, _ in self.ranges or ()):
            raise ToolboxError("a range is [from, under, new value], with from below under. Correct it.")
        return self


@tool(
    "raster.reclassify",
    Reclassify,
    foresee=lambda args: {"map": Outline(args.map.names, args.map.grid)},
    keywords=["recode", "lookup", "bins", "colours", "palette", "legend"],
)
def reclassify(args: Reclassify) -> Map:
    """Replace classes, or ranges of values, with new values, or give classes names and colours."""
    layer = _replace_values(args) if args.classes or args.ranges else _name_classes(args)
    return set_colours(layer, args.colours) if args.colours else layer


def _name_classes(args: Reclassify) -> Map:
    """The cells stay as they are, so a class that gets another name keeps its colour."""
    layer = args.map
    if layer.holds == "values":
        raise ToolboxError(
            "labels and colours are for classes, but the map holds measurements. Make classes with ranges, "
            "or read it with the option categorical: true."
        )
    own = {**layer.palette, **{code: category.colour for code, category in layer.categories.items()}}
    labels = {_parse_code(code): label for code, label in (args.labels or {}).items()}
    named = {**layer.categories, **{code: Category(label, own.get(code)) for code, label in labels.items()}}
    palette = {code: colour for code, colour in layer.palette.items() if code not in named}
    return replace(layer, holds="classes", categories=named, palette=palette)


def _replace_values(args: Reclassify) -> Map:
    rules = reversed((args.classes or {}).items())  # so that the first rule for a code wins
    classes = {code: new for old, new in rules for code in args.map.codes_of(old)}
    ranges = [
        (-np.inf if low is None else low, np.inf if high is None else high, new)
        for low, high, new in args.ranges or ()
    ]
    other = args.other if isinstance(args.other, float) else np.nan
    results = np.array([*classes.values(), *(new for _, _, new in ranges), other], np.float64)
    dtype, nodata = choose_narrowest_type(results)
    if args.other == "keep":
        dtype, nodata = np.result_type(dtype, args.map.dtype), None

    def map_values(values: Any) -> Any:
        """Apply the rules. Python's floats compare in the map's own type, so 0.1 matches a float32 0.1."""
        found = values.astype(np.float64) if args.other == "keep" else np.full(values.shape, other)
        for (low, high, _), new in reversed(list(zip(ranges, results[len(classes) :], strict=False))):
            np.copyto(found, new, where=(values >= low) & (values < high))
        if len(classes) <= _FEW_CLASSES:
            for old, new in reversed(list(zip(classes, results, strict=False))):
                np.copyto(found, new, where=values == old)
        else:
            with np.errstate(over="ignore"):
                codes, first = np.unique(
                    np.array(list(classes), np.result_type(values, 0.0)), return_index=True
                )
            at = np.searchsorted(codes[:-1], values)
            np.copyto(found, results[first].take(at), where=codes.take(at) == values)
        return found

    # For a map of 8 or 16 bits, the results for all possible values are put in a lookup table.
    own = args.map.dtype
    entries = own.itemsize <= 2 and make_lookup(
        from_floats(map_values(np.arange(256**own.itemsize).astype(own)), dtype)
    )

    def reclassify_cells(cells: Cells) -> Cells:
        refuse_rounding(cells, f'"{args.map.name}"')
        found = entries(cells) if entries else from_floats(map_values(cells.data), dtype)
        return np.ma.MaskedArray(found.data, found.mask | np.ma.getmaskarray(cells))

    facts = _derive_facts(args, classes, results)
    return Map(PerCell(reclassify_cells, args.map), None, args.map.name, dtype, nodata, **facts)


def _derive_facts(args: Reclassify, classes: dict[float, float | None], results: Any) -> dict[str, Any]:
    """Work out the description of the result.

    Values that no rule names keep their meaning, and new values are classes if they have labels.
    """
    layer, labels = (
        args.map,
        {_parse_code(code): Category(label) for code, label in (args.labels or {}).items()},
    )
    facts = layer.step_facts() | {"categories": labels}
    if args.other != "keep" or (layer.categories and layer.categories.keys() <= classes.keys()):
        return facts
    if not layer.is_categorical:
        # If the ranges only mask or cap values, the other values keep their meaning.
        only_trims = all(
            new is None or [low, high] in ([None, new], [new, None]) for low, high, new in args.ranges or ()
        )
        return (
            facts | {"units": layer.units, "scaled_from": layer.scaled_from, "holds": layer.holds}
            if only_trims and not labels
            else facts
        )
    if (results % 1 > 0).any():
        return facts

    def is_untouched(code: int) -> bool:
        ranges = args.ranges or ()
        in_range = any(
            (low is None or low <= code) and (high is None or code < high) for low, high, _ in ranges
        )
        return not (code in classes or in_range)

    return facts | {
        "holds": "classes",
        "categories": {code: c for code, c in layer.categories.items() if is_untouched(code)} | labels,
        "palette": {code: colour for code, colour in layer.palette.items() if is_untouched(code)},
    }


def _parse_code(code: str) -> int:
    if not code.lstrip("-").isdecimal():
        raise ToolboxError(f'labels name whole numbers, as in {{1: forest}}, not "{code}".')
    return int(code)
