"""What the attributes of a variable, or the metadata of a band, say about its numbers. The names are CF's."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from toolbox.io.raster.legends import Legend
from toolbox.values.raster.cf_names import spell_word
from toolbox.values.raster.description import TAG, from_tag
from toolbox.values.raster.sources import Decoding
from toolbox.values.raster.units import is_unit

_ROUNDING = 2e-7  # of single precision
LOOKED_AT = 256  # cells along each axis of a sample


def parse_numbers(value: Any) -> list[Any]:
    """GDAL gives a list as text, such as {1,2,3}."""
    if value is None:
        return []
    try:
        words = re.findall(r"[^\s,;{}\[\]()]+", value) if isinstance(value, str) else None
        return np.ravel(value if words is None else [float(word) for word in words]).tolist()
    except ValueError:
        return []


def read_valid_range(attributes: Mapping[str, Any]) -> tuple[float, float]:
    both = parse_numbers(attributes.get("valid_range"))
    low, high = both if len(both) == 2 else (-np.inf, np.inf)
    low, high = (
        parse_numbers(attributes.get(k)) or [end] for k, end in (("valid_min", low), ("valid_max", high))
    )
    return (low[0], high[0]) if low[0] < high[0] else (-np.inf, np.inf)


def has_fractions(numbers: Any) -> bool:
    return bool((np.round(numbers) != numbers).any())


def widen_range(ends: Any) -> tuple[float, float]:
    """In order, and with room for a value that was rounded at an end."""
    low, high = np.sort(ends) + np.abs(np.sort(ends)) * [-_ROUNDING, _ROUNDING]
    return float(low), float(high)


def describe(
    decoding: Decoding,
    attributes: Mapping[str, Any],
    legend: Legend,
    categorical: Any,
    sample: Callable[[], Any],
) -> tuple[Decoding, dict[str, Any]]:
    """The decoding with all missing values that the attributes declare, and the facts of the layer.

    `categorical` is the reader's option, and `sample` gives stored numbers from all over the layer.
    """
    units = attributes.get("units")
    units = units.strip() if isinstance(units, str) else None
    is_measured = decoding.is_scaled or is_unit(units)
    missing = [
        v for key in ("_FillValue", "missing_value", "nodata") for v in parse_numbers(attributes.get(key))
    ]
    flags = parse_numbers(attributes.get("flag_values"))
    decoding, facts = decoding.with_missing(missing), from_tag(attributes.get(TAG))
    if _is_spelled_out(Legend.of(facts), flags, attributes.get("flag_meanings")):
        flags = []  # They only repeat our own legend, which has the names with their spaces.
    if flags and not is_measured and (categorical is False or decoding.stored_type.kind == "f"):
        # Flags that are classes name all values. So it is the other values that show measurements.
        unchecked = replace(decoding, nodata=[*decoding.stated, "none"])
        others = unchecked.with_missing(flags).masked(sample()).compressed()
        is_measured = bool(others.size) if categorical is False else has_fractions(others)
    if decoding.is_scaled or (is_measured and categorical is not True):
        # Such flags are land and coast among concentrations of sea ice, for example.
        decoding, flags = decoding.with_missing(flags), []
    legend = legend.lay_over(_make_flag_legend(flags, attributes.get("flag_meanings"))).lay_over(
        Legend.of(facts)
    )
    is_thematic = flags or "flag_masks" in attributes or attributes.get("LAYER_TYPE") == "thematic"
    if decoding.is_scaled:
        facts["holds"], legend = "values", Legend()
    elif legend.names:
        facts["holds"] = "classes"
    elif "holds" not in facts and bool(legend.colours or is_thematic) != is_measured:
        facts["holds"] = "values" if is_measured else "classes"
    return decoding, facts | legend.facts() | {"units": units or facts.get("units")}


def _is_spelled_out(own: Legend, flags: list[float], meanings: Any) -> bool:
    words = {code: spell_word(name) for code, name in own.names.items()}
    flagged = _make_flag_legend(flags, meanings).names
    return bool(flagged) and flagged.items() <= words.items()


def _make_flag_legend(flags: list[float], meanings: Any) -> Legend:
    if not flags or meanings is None:
        return Legend()
    words = (
        re.split(r",\s*" if "," in meanings else r"\s+", meanings.strip())
        if isinstance(meanings, str)
        else meanings
    )
    if len(words) != len(flags):
        return Legend()
    return Legend({int(code): str(word) for code, word in zip(flags, words, strict=True) if code % 1 == 0})
