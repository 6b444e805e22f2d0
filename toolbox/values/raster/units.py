"""Compares units by their meaning, in the spellings that rasters and CF files use."""

import math
import re
from functools import cache
from typing import Any

from toolbox.base import names

_NO_UNITS = {"", "1", "-", "none", "n/a", "na", "unitless", "dimensionless", "unknown", "class", "classes",
             "category", "categories", "code", "flag", "index", "elevation", "height",
             "altitude"}  # fmt: skip
_METRES = "m", "metre", "meter", "metres", "meters"
# These are recognised without pint, which is slow to load.
_COMMON = *_METRES, "mm", "K", "degC", "degrees", "%"
_SPELLINGS = {
    r"\s*\(?\b(a\.?m?\.?s\.?l\.?|above .*)\)?$": "",
    r"[ _,]+\(?(msl|nap|ahd|odn|nh?n|ngf|taw|(navd|ngvd|cgvd|nzvd|evrf|egm|wgs)[-_ ]?\d*)\)?$": "",  # datums
    r"^(masl|gpm)$": "m",
    r"^(us[-_ ]?(survey[-_ ]?)?(foot|feet|ft)|(foot|feet|ft)[-_ ]?\(?us\)?|survey[-_ ]feet)$": "survey_foot",
    r"^international[_ ](foot|feet)$": "foot",
    r"^((deg(rees?)?|°|º)[-_ ]?)?(c|celsius|centigrade)$": "degC",
    r"^((deg(rees?)?|°|º)[-_ ]?)?(f|fahrenheit)$": "degF",
    r"^((deg(rees?)?|°|º)[-_ ]?)?(k|kelvins?)$": "K",
    r"\*\*|\^": "",
    r"(?<=\w)\.(?=[a-z])": " ",
    r"(?<=[a-z])(-?\d)\b": r"**\1",  # CF writes m-2 for a power
}
_SUBSTANCE = r"(?:(?<=[gt])|(?<=mol)) ?(C|N|P|CO2|CH4|N2O|H2O|DM)\b"  # as in gC m-2
_LONGEST = 80
_SLACK = 1e-5  # the survey foot and the international one count as one


def is_unit(text: str | None) -> bool:
    """Tell whether the text is a unit of measurement, and not a word such as "class" or "land cover"."""
    plain = re.sub(_SUBSTANCE, "", text or "")
    return names_something(text) and (text in _COMMON or _parse_unit(plain) is not None)


def is_temperature(unit: str) -> bool:
    parsed = _parse_unit(unit)
    return parsed is not None and bool(parsed.is_compatible_with("K"))


def names_something(text: str | None) -> bool:
    """Tell whether the text says more than that there is no unit."""
    return names.simplify_name(text or "") not in _NO_UNITS


@cache
def are_same_units(a: str, b: str) -> bool:
    if a == b or not (names_something(a) or names_something(b)):
        return True
    first, second = _parse_unit(a), _parse_unit(b)
    if first is None or second is None or not first.is_compatible_with(second):
        return names.simplify_name(a) == names.simplify_name(b)
    converted = (_load_registry().convert(number, first, second) for number in (1.0, 100.0))
    return all(math.isclose(x, y, rel_tol=_SLACK) for x, y in zip(converted, (1, 100), strict=True))


def to_metres(unit: str) -> float | None:
    """Return the metres in one of this unit, or None if it is not a unit of length."""
    if names.simplify_name(unit) in _METRES:
        return 1.0
    parsed = _parse_unit(unit) or _parse_unit(unit.lower())
    return (
        float(_load_registry().convert(1.0, parsed, "m"))
        if parsed and parsed.is_compatible_with("m")
        else None
    )


@cache
def _load_registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry()


@cache
def _parse_unit(text: str) -> Any:
    # Letter case matters in symbols, such as Mg and mg, but not in words.
    text = re.sub(r"[A-Za-z]{5,}|(?i:foot|feet)", lambda word: word[0].lower(), text.strip())
    for spelling, usual in _SPELLINGS.items():
        text = re.sub(spelling, usual, text, flags=re.IGNORECASE)
    try:
        return _load_registry().parse_units(text) if len(text) <= _LONGEST else None
    except Exception:  # pint's parser raises errors of many kinds on free text
        return None
