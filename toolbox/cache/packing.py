"""Plain data and arrays as compressed bytes with a checksum. Reading them runs no code."""

import struct
import zlib
from typing import Any

import msgpack
import numpy as np

_TUPLE, _ARRAY, _MASKED, _SCALAR = range(4)
_HEAD = struct.Struct("<IQ")  # the checksum of all that follows, and the size before compression


class Damaged(ValueError):
    """The bytes are not those that were written."""


def packed(value: Any) -> bytes:
    """Raises `TypeError` for a value that would not come back as it is."""
    import pyarrow

    plain = _dumped(value)
    body = struct.pack("<Q", len(plain)) + pyarrow.compress(plain, "lz4_raw", asbytes=True)
    return struct.pack("<I", zlib.crc32(body)) + body


def unpacked(content: bytes) -> Any:
    import pyarrow

    view = memoryview(content)
    if len(view) < _HEAD.size or _HEAD.unpack_from(view)[0] != zlib.crc32(view[4:]):
        raise Damaged
    return _loaded(pyarrow.decompress(view[_HEAD.size :], _HEAD.unpack_from(view)[1], "lz4_raw"))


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
        cells = np.ascontiguousarray(value).ravel().view(np.uint8).data
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
        return msgpack.ExtType(code, _dumped([value.dtype.str, list(value.shape), cells]))
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _extended(code: int, content: bytes) -> Any:
    parts = _loaded(content)
    if code == _TUPLE:
        return tuple(parts)
    if code == _MASKED:
        return np.ma.MaskedArray(*parts)
    array = np.frombuffer(parts[2], parts[0]).reshape(parts[1]).copy()
    return array if code == _ARRAY else array[()]
