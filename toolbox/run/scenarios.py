"""Lists the runs of `--each`, and names the folder of each."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from toolbox.base import names
from toolbox.base.paths import AnyPath, expand_home
from toolbox.errors import ToolboxError

_LONGEST_NAME = 60


def name_scenarios(key: str, given: AnyPath | Iterable[Any]) -> dict[str, Any]:
    """Give the files for an input, or the values for a "node.setting", by the names of their folders."""
    if "." not in key:
        if not isinstance(given, str | os.PathLike):
            raise ToolboxError(
                f'"{key}" names no node.setting, so it takes a pattern such as "future/*.tif".'
            )
        return _name_files(given)
    if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable):
        raise ToolboxError(f'the setting "{key}" takes a list of values, such as ["zinc", "lead"].')
    pairs = list(given.items()) if isinstance(given, Mapping) else [(value, value) for value in given]
    if not pairs:
        raise ToolboxError(f'the list of values for "{key}" is empty. Give at least one.')
    labels = [_name_folder(label) for label, _ in pairs]
    if twice := names.find_repeated(label.casefold() for label in labels):
        raise ToolboxError(
            f'several values of "{key}" would share the folder "{twice[0]}". Give each once, or name the '
            "folders, as in {first: VALUE, second: VALUE}."
        )
    return {label: value for label, (_, value) in zip(labels, pairs, strict=True)}


def _name_folder(value: Any) -> str:
    """Spell a value as a name that every system allows, and that stays in the output folder.

    >>> _name_folder("Zn (mg/kg)"), _name_folder(["dem", "twi"]), _name_folder(-0.5), _name_folder("..")
    ('Zn_mg_kg', 'dem_twi', '-0.5', '_')
    """
    text = str(value).lower() if value is None or isinstance(value, bool) else str(value)
    name = re.sub(r"[^\w.+-]+", "_", text)[:_LONGEST_NAME].strip("_.")
    return f"_{name}" if re.match(r"(?i)(|con|prn|aux|nul|com\d|lpt\d)(\.|$)", name) else name


def _name_files(pattern: AnyPath) -> dict[str, Path]:
    """Name each matching file by its path from the folder that all share, without the ending."""
    # Path.glob takes no absolute pattern, and matches hidden files.
    matches = glob.glob(str(expand_home(pattern)), recursive=True)  # noqa: PTH207
    paths = sorted(Path(match).absolute() for match in matches)
    if not paths:
        raise ToolboxError(f'no file matches "{pattern}". A pattern starts from the current folder.')
    shared = os.path.commonpath([path.parent for path in paths])
    labels = [
        (path if path.is_dir() else path.with_suffix("")).relative_to(shared).as_posix() for path in paths
    ]
    if twice := names.find_repeated(label.casefold() for label in labels):
        raise ToolboxError(
            f'"{pattern}" matches several files named "{twice[0]}", whose results would share a folder. Give '
            "the pattern an ending, such as *.tif."
        )
    return dict(zip(labels, paths, strict=True))
