"""Marks that tell a form what a setting takes. They go into its schema, and change no value.

A mark on a list holds for its items, and one on a mapping for its keys. Mark the values' own type for those.
"""

from typing import Annotated, Any


class Hint:
    def __init__(self, key: str, content: Any) -> None:
        self.key, self.content = key, content

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> dict[str, Any]:
        return {**handler(core), self.key: self.content}


class NamesOf(Hint):
    """It names columns, layers or predictors of the first of these inputs that is wired.

    A tool that has none of them means those of the tools that it feeds. A reader's option names no input.
    """

    def __init__(self, *ports: str) -> None:
        super().__init__("x-offers", {"what": "names", "ports": list(ports)})


class ClassesOf(Hint):
    """It names classes of the map, stack or model at the first of these inputs that is wired."""

    def __init__(self, *ports: str) -> None:
        super().__init__("x-offers", {"what": "classes", "ports": list(ports)})


class Suggests(Hint):
    """Words that are often given, though others are allowed."""

    def __init__(self, *words: str) -> None:
        super().__init__("x-suggests", list(words))


class Captions(Hint):
    """What each item of a list of fixed length is, or the keys and the values of a mapping."""

    def __init__(self, *captions: str) -> None:
        super().__init__("x-captions", list(captions))


SHEETS = Hint("x-offers", {"what": "sheets", "ports": []})
VARIABLES = Hint("x-offers", {"what": "variables", "ports": []})
DIMENSIONS = Hint("x-offers", {"what": "dimensions", "ports": []})
LABELS = Hint("x-offers", {"what": "labels", "ports": []})
TIMES = Hint("x-offers", {"what": "times", "ports": []})
Crs = Annotated[str | int, Hint("format", "crs")]
