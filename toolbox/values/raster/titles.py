"""What layers are called on a screen, where their names are only the codes of classes."""

import re
from collections.abc import Sequence

from toolbox.values.raster.maps import Raster

_TRUTHS = ("0", "1"), ("False", "True")
_ABSENCE = re.compile(r"absen|background|^(0|false|missing|no|non|none|not|other)(?![^\W_])", re.IGNORECASE)


def title_layers(raster: Raster) -> list[str]:
    """Make a title for each layer, such as "forest (3)"."""
    names = tuple(layer.name for layer in raster.layers)
    # A layer that a tool has given another name may no longer be about that class.
    labels = [layer.label if layer.name.lstrip("-").isdecimal() else None for layer in raster.layers]
    if names in _TRUTHS and _is_either_or(raster):
        labels = [labels[0] or "absence", labels[1] or "presence"]
    return [f"{label} ({name})" if label else name for name, label in zip(names, labels, strict=True)]


def find_main_layer(raster: Raster) -> int:
    """Find the layer to show first.

    For the probabilities of two classes it is that of presence, and otherwise it is the first layer.
    """
    return (
        find_presence([layer.label or layer.name for layer in raster.layers]) if _is_either_or(raster) else 0
    )


def find_presence(pair: Sequence[str]) -> int:
    """Find which of two classes is presence. It is the second, unless only that is named as absence."""
    first, second = (bool(_ABSENCE.search(name)) for name in pair)
    return 0 if second and not first else 1


def _is_either_or(raster: Raster) -> bool:
    """Tell whether the layers are the probabilities or scores of two classes.

    This looks at the units, so that it also works for layers that were read from a file.
    """
    return len(raster.layers) == 2 and all(layer.units in ("probability", "score") for layer in raster.layers)
