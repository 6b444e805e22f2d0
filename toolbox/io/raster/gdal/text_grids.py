"""GDAL reads an ASCII grid as int32 or float32, whatever its numbers are, and so changes long ids."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

_DRIVERS = "AAIGrid", "GRASSASCIIGrid"
_LONG_WHOLE = {
    "int32": re.compile(rb"(?<!\S)-?\d{10,19}(?!\S)"),
    "float32": re.compile(rb"(?<!\S)-?\d{8,19}(?=(?:\.0*)?(?!\S))"),
}
_AS_ZEROS = bytes.maketrans(b"123456789\t\n-", b"000000000   ")


def needs_float64(dataset: Any) -> bool:
    if dataset.driver not in _DRIVERS or dataset.dtypes[0] not in _LONG_WHOLE:
        return False
    path = Path(dataset.name)
    return path.is_file() and _has_long_numbers(path, dataset.dtypes[0], path.stat().st_mtime_ns)


@lru_cache(maxsize=256)
def _has_long_numbers(path: Path, dtype: str, _version: int) -> bool:
    with path.open("rb") as file:
        for line in file:
            may_have_one = b" 00000000" in (b" " + line).translate(_AS_ZEROS)  # This is faster than a search.
            if not may_have_one or (
                line[:1].isalpha() and len(line.split()) <= 2
            ):  # The latter is the header.
                continue
            numbers = np.array(list(set(_LONG_WHOLE[dtype].findall(line))), np.float64)
            with np.errstate(invalid="ignore"):
                if (numbers.astype(dtype) != numbers).any():
                    return True
    return False
