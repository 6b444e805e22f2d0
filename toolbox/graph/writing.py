"""Plain values as the text of a graph file."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        # Only double quotes keep a line break on one line. The library does not quote all that it must.
        needs_quotes = not text.isprintable() or text.startswith(("?", ":"))
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)


_Representer.add_multi_representer(str, _Representer.represent_text)
_Representer.add_representer(str, _Representer.represent_text)


def as_yaml(value: Any) -> str:
    """Write a value on one line, as a user would type it.

    >>> as_yaml({"band": "1999", "size": [1, 1.0]})
    "{band: '1999', size: [1, 1.0]}"
    """
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, True, 2**30
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({"a": value}, stream)  # Inside braces, it is quoted enough for any place.
    return stream.getvalue().removeprefix("{a: ").removesuffix("}\n")


def as_comment(text: str) -> str:
    """Write text as one line of comment in YAML or Python, whatever it holds."""
    return f"# {''.join(filter(str.isprintable, text))}".rstrip()
