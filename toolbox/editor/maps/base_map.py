"""A base map from a tile server that the user names, warped to the grid of the map above it.

The server fetches the tiles, so the page itself stays unable to reach any other address.
"""

import re
from functools import lru_cache
from http.client import HTTPException
from io import BytesIO
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
from PIL import Image

from toolbox.base.versions import list_versions
from toolbox.editor.maps.frame import Tile, compute_tile_width, locate
from toolbox.errors import ToolboxError
from toolbox.spatial.ground import ground_of
from toolbox.spatial.seams import wrap

_WEB_MERCATOR, _EQUATOR = "EPSG:3857", 2 * np.pi * 6_378_137
_SIDE, _DEEPEST, _MOST_TILES = 256, 20, 12
_SECONDS, _MOST_BYTES = 10, 8 * 2**20
_NO_SUCH_TILE = 400, 404


def draw_base_map(address: str, tile: Tile) -> Image.Image:
    """`address` is that of a tile in Web Mercator, with {z}, {x} and {y} or {-y}."""
    _check_address(address)
    if not tile.grid.wkt or ground_of(tile.grid.wkt).is_local:
        raise ToolboxError(
            "a base map needs to know where on earth this map lies. Give its CRS with the reader option crs."
        )
    east, north = locate(tile.grid, tile.positions(compute_tile_width(tile.grid)), _WEB_MERCATOR) / _EQUATOR
    is_covered = np.abs(north) < 0.5
    pixels = np.zeros((*north.shape, 4), np.uint8)
    if is_covered.any():
        shares = np.array([east + 0.5, np.where(is_covered, 0.5 - north, np.nan)])
        pixels[is_covered] = _blend(address, shares[:, is_covered], _choose_zoom(shares))
    return Image.fromarray(pixels)


def _check_address(address: str) -> None:
    if not all(re.search(part, address) for part in (r"^https?://[^/]", r"\{z\}", r"\{x\}", r"\{-?y\}")):
        raise ToolboxError(
            "the address of a base map starts with http or https and holds {z}, {x} and {y}, as in "
            "https://tiles.example.org/{z}/{x}/{y}.png."
        )


def _choose_zoom(shares: Any) -> int:
    """That at which the server's pixels are about as large as ours. Places are shares of the world's side."""
    steps = np.hypot(*wrap(np.diff(shares, axis=2), -0.5, 1))
    steps = steps[steps > 0]
    return int(np.clip(np.round(-np.log2(np.median(steps) * _SIDE)), 0, _DEEPEST)) if steps.size else 0


def _blend(address: str, shares: Any, zoom: int) -> Any:
    """The colour at each place, from the four nearest pixels."""
    side = _SIDE << zoom
    before, past = np.divmod(shares * side - 0.5, 1)
    corners = np.array([[0, 1, 0, 1], [0, 0, 1, 1]])[:, :, None]
    x, y = before.astype(np.int64)[:, None] + corners
    x, y = x % side, np.clip(y, 0, side - 1)
    numbers, which = np.unique((y // _SIDE << zoom) + x // _SIDE, return_inverse=True)
    if len(numbers) > _MOST_TILES:  # Near a pole, the scale changes within a tile.
        return _blend(address, shares, zoom - 1)
    found = [_find_tile(address, zoom, n % 2**zoom, n >> zoom) for n in numbers.tolist()]
    if not any(found):
        raise _blame(address, "has no tile for this place")
    tiles = np.array([each or Image.new("RGBA", (_SIDE, _SIDE)) for each in found])
    weights = np.abs(1 - corners - past[:, None]).prod(axis=0)
    return np.einsum("cp,cpk->pk", weights, tiles[which, y % _SIDE, x % _SIDE]).round()


def _find_tile(address: str, z: int, x: int, y: int) -> Image.Image | None:
    """Beyond the server's deepest zoom, a part of a coarser tile."""
    for up in range(z + 1):
        if picture := _fetch(address, z - up, x >> up, y >> up):
            part = np.array([x % 2**up, y % 2**up] * 2) + np.array([0, 0, 1, 1])
            box = part * np.tile(picture.size, 2) / 2**up
            return picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, tuple(box))
    return None


@lru_cache(maxsize=128)
def _fetch(address: str, z: int, x: int, y: int) -> Image.Image | None:
    fields = {"z": z, "x": x, "y": y, "-y": 2**z - 1 - y, "s": "a", "r": ""}
    url = re.sub(r"\{(-?\w)\}", lambda field: str(fields.get(field[1], field[0])), address)
    headers = {"User-Agent": f"geoml-toolbox/{list_versions()['geoml-toolbox']}"}
    try:
        with urlopen(Request(url, headers=headers), timeout=_SECONDS) as answer:
            content = answer.read(_MOST_BYTES)
    except HTTPError as error:
        if error.code in _NO_SUCH_TILE:
            return None
        raise _blame(address, f"answers with the status {error.code}") from None
    except (OSError, ValueError, HTTPException):
        raise _blame(address, "does not answer") from None
    try:
        return (
            Image.open(BytesIO(content), formats=["PNG", "JPEG", "WEBP"]).convert("RGBA") if content else None
        )
    except (OSError, Image.DecompressionBombError):
        raise _blame(address, "sends no PNG, JPEG or WebP picture") from None


def _blame(address: str, fault: str) -> ToolboxError:
    """It names only the host, as the rest of an address may hold a key."""
    host = re.split("[/?]", address)[2].rpartition("@")[2]
    return ToolboxError(f"{host} {fault}. Check the address of the base map.")
