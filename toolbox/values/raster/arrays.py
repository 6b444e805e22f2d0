"""Maps from numpy arrays."""

from typing import Any

from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.values.blocks.operations import Block
from toolbox.values.gaps import StatedNoData
from toolbox.values.grid import Grid, Window
from toolbox.values.raster.maps import Map
from toolbox.values.raster.sources import Decoding, RasterSource, choose_working_type


class _InMemory(RasterSource):
    def __init__(self, array: NDArray[Any], grid: Grid, decoding: Decoding) -> None:
        super().__init__(grid, {None: decoding})
        self.array = array

    def read_stored(self, block: Block, window: Window, output: None) -> NDArray[Any]:
        return self.array[window.slices].astype(self.decodings[None].stored_type, copy=False)


def place_array(array: NDArray[Any], grid: Grid, name: str, nodata: StatedNoData = None) -> Map:
    place = f'the array "{name}"'
    if not array.size:
        raise ToolboxError(f"{place} must hold numbers.")
    decoding = Decoding(place, choose_working_type(array.dtype, place), nodata)
    source = _InMemory(array, grid, decoding)
    return Map(source, None, name, decoding.dtype, holds="truth" if array.dtype.kind == "b" else None)
