"""Finds the names that users type among those that exist, and words the misses."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from toolbox.errors import ToolboxError


def simplify_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def match(name: str, known: Iterable[str]) -> str | None:
    """Find the same name, or else the only one that differs in letter case or stray spaces."""
    known = list(known)
    if name in known:
        return name
    alike = [other for other in known if simplify_name(other) == simplify_name(name)]
    return alike[0] if len(alike) == 1 else None


def find(name: str, known: Iterable[str], what: str) -> str:
    known = list(known)
    found = match(name, known)
    if found is None:
        raise ToolboxError(describe_unknown(name, known, what))
    return found


def find_nearest_name(name: str, known: Iterable[str]) -> str | None:
    by_plain = {simplify_name(other): other for other in known}
    close = get_close_matches(simplify_name(name), by_plain, n=1)
    return by_plain[close[0]] if close else None


def describe_unknown(name: str, known: Iterable[str], what: str) -> str:
    known = list(known)
    near = find_nearest_name(name, known)
    guess = f' Did you mean "{near}"?' if near else ""
    choice = f" Choose from: {format_list(known, most=30)}." if known else " There are none."
    return f'there is no {what} "{name}".{guess}{choice}'


def find_repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def format_list(items: Iterable[object], most: int = 12) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def quote_names(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def format_number(number: float) -> str:
    """Format a number with three digits or more. A large one never gets an exponent."""
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def format_percent(share: float) -> str:
    """Format a share in percent, without rounding a few cells down to none or most up to all."""
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"
