"""Plain data and arrays as compressed bytes with a checksum. Reading them runs no code."""

import math
import zlib
from typing import Any

import msgpack
import numpy as np

_TUPLE, _ARRAY, _MASKED, _SCALAR = range(4)


class Damaged(ValueError):
    """The bytes are not those that were written."""


def packed(value: Any) -> bytes:
    """Raises `TypeError` for a value that would not come back as it is."""
    content = _dumped(value)
    return zlib.crc32(content).to_bytes(4) + content


def unpacked(content: bytes) -> Any:
    body = memoryview(content)[4:]
    if not body or content[:4] != zlib.crc32(body).to_bytes(4):
        raise Damaged
    return _loaded(body)


def _dumped(value: Any) -> bytes:
    try:
        return msgpack.packb(value, default=_extension, strict_types=True, unicode_errors="surrogatepass")
    except (ValueError, OverflowError) as error:  # such as an array over 4 GB
        raise TypeError(error) from None


def _loaded(content: Any) -> Any:
    return msgpack.unpackb(content, ext_hook=_extended, strict_map_key=False, unicode_errors="surrogatepass")


def _extension(value: Any) -> msgpack.ExtType:
    if type(value) is tuple:
        return msgpack.ExtType(_TUPLE, _dumped(list(value)))
    if type(value) is np.ma.MaskedArray:
        return msgpack.ExtType(_MASKED, _dumped([value.data, np.ma.getmaskarray(value)]))
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        import pyarrow

        cells = memoryview(pyarrow.compress(np.ravel(value).view(np.uint8), "lz4_raw"))
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
        return msgpack.ExtType(code, _dumped([value.dtype.str, list(value.shape), cells]))
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _extended(code: int, content: bytes) -> Any:
    parts = _loaded(content)
    if code == _TUPLE:
        return tuple(parts)
    if code == _MASKED:
        return np.ma.MaskedArray(*parts)
    import pyarrow

    dtype, shape, cells = parts
    cells = pyarrow.decompress(cells, math.prod(shape) * np.dtype(dtype).itemsize, "lz4_raw")
    array = np.frombuffer(cells, dtype).reshape(shape).copy()
    return array if code == _ARRAY else array[()]
