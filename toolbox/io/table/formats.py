"""Tells the formats of tables apart."""

from pathlib import Path

from toolbox.base.paths import TABLE_ENDINGS

TEXT_ENDINGS = ".csv", ".tsv", ".txt", ".tab"
WORKBOOK_ENDINGS = ".xlsx", ".xlsm"
PACKED_ENDINGS = ".zip", ".gz"
UNPACKED_ENDINGS = (*TEXT_ENDINGS, *WORKBOOK_ENDINGS, *TABLE_ENDINGS)


def has_table_ending(path: Path) -> bool:
    name = Path(path.stem) if path.suffix.lower() == ".gz" else path
    return name.suffix.lower() in UNPACKED_ENDINGS or path.suffix.lower() == ".zip"


def is_delimited(path: Path) -> bool:
    return path.suffix.lower() in TEXT_ENDINGS and not is_mapinfo_table(path)


def is_mapinfo_table(path: Path) -> bool:
    """MapInfo shares the ending .tab with text between tabs."""
    if path.suffix.lower() != ".tab":
        return False
    with path.open("rb") as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(b"!table")
