"""Names and attributes by which netCDF files and Zarr stores describe layers, in the CF conventions."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, count

CONVENTIONS = "CF-1.13"
MEMBERS = "toolbox_members"
"""The attribute in which a Zarr group lists what the toolbox wrote into it. Saving replaces nothing else."""
_MOST_BYTES = 200  # netCDF and file systems allow about 255.


def spell_word(text: str) -> str:
    """Spell a text as one word that CF allows in a list of flags or of variables."""
    word = re.sub(r"[^\w.+@-]+", "_", unicodedata.normalize("NFC", text).strip())
    return word.encode()[:_MOST_BYTES].decode(errors="ignore") or "_"


class VariableNames:
    """Hands out names that netCDF allows, and that differ as names of folders on any system."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {"zarr.json", *(name.casefold() for name in reserved)}

    def take(self, wanted: str) -> str:
        """Give the name itself if it is allowed and free, or else one like it.

        Example:
            >>> names = VariableNames()
            >>> names.take("depth / cm"), names.take("Depth cm")
            ('depth_cm', 'Depth_cm_2')
        """
        word = spell_word(wanted).rstrip(".")
        word = word if word[:1].isalnum() else f"layer_{word}".rstrip("_")
        choices = chain([word], (f"{word}_{number}" for number in count(2)))
        name = next(choice for choice in choices if choice.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name
