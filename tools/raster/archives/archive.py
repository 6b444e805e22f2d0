"""The value that `raster.healpix` gives. It holds no figures, which are summed while it is saved."""

from pathlib import Path

from toolbox.base import names
from toolbox.registry import Kind, register_kind
from toolbox.values import Stack, Value
from toolbox.values.blocks.writers import BlockWriter


class Archive(Value):
    """Layers that are summed up in HEALPix cells when they are saved as .zarr."""

    def __init__(self, stack: Stack, depth: int, coarsest: int) -> None:
        self.stack, self.grid, self.depth, self.coarsest = stack, stack.grid, depth, coarsest

    def __repr__(self) -> str:
        return (
            f"HEALPix archive of {names.format_list(self.stack)}, at depths {self.coarsest} to {self.depth}\n"
            "  Its cells are summed up when it is saved as .zarr."
        )


def _make_writer(archive: Archive, path: Path) -> BlockWriter:
    from toolbox.tools.raster.archives.writing import ArchiveWriter

    return ArchiveWriter(archive.stack, range(archive.coarsest, archive.depth + 1), path)


register_kind(Kind("archive", Archive, block_writers={".zarr": _make_writer}))
