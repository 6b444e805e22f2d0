"""How large a graph may be. The limits lie far above real use, and keep a bad file from hanging a check."""

from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode

from toolbox.errors import ToolboxError

MOST_CHARACTERS, DEEPEST, MOST_VALUES = 1_000_000, 30, 500_000
_TOO_DEEP = f"it nests more than {DEEPEST} levels deep, or an alias holds itself. Flatten it."


def compose_yaml(yaml: YAML, text: str) -> Any:
    """Parse text into YAML nodes, within limits. An alias counts as all that it stands for."""
    if len(text) > MOST_CHARACTERS:
        raise ToolboxError(
            f"it has more than {MOST_CHARACTERS:,} characters. Keep data in files of their own."
        )
    try:
        root = yaml.compose(text)
    except RecursionError:
        raise ToolboxError(_TOO_DEEP) from None
    level, count = [root] if root else [], 0
    for _ in range(DEEPEST + 1):
        parents = [node for node in level if not isinstance(node, ScalarNode)]
        count += sum(len(node.value) for node in parents)
        if count > MOST_VALUES:
            raise ToolboxError(
                f"it has more than {MOST_VALUES:,} values once its aliases are written out. Use fewer."
            )
        level = [child for node in parents for child in _list_children(node)]
    if level:
        raise ToolboxError(_TOO_DEEP)
    return root


def _list_children(node: Any) -> Any:
    return (part for pair in node.value for part in pair) if isinstance(node, MappingNode) else node.value
