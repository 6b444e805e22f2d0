"""Plain data and arrays as compressed bytes with a checksum. Reading them runs no code."""

import math
from typing import Any

import msgpack
import numpy as np
from isal.isal_zlib import crc32

CHECKSUM_BYTES = 4
_TUPLE, _ARRAY, _MASKED, _SCALAR = range(4)


class DamagedEntry(ValueError):
    """The bytes are not those that were written."""


def pack(value: Any) -> bytes:
    """Turn a value into bytes. Raise `TypeError` if it would not come back as it is."""
    return add_checksum(_serialise(value))


def unpack(content: bytes) -> Any:
    return _deserialise(verify_checksum(content))


def add_checksum(body: bytes) -> bytes:
    return crc32(body).to_bytes(CHECKSUM_BYTES) + body


def verify_checksum(content: bytes) -> memoryview:
    body = memoryview(content)[CHECKSUM_BYTES:]
    if not body or content[:CHECKSUM_BYTES] != crc32(body).to_bytes(CHECKSUM_BYTES):
        raise DamagedEntry
    return body


def _serialise(value: Any) -> bytes:
    try:
        return msgpack.packb(
            value, default=_encode_extension, strict_types=True, unicode_errors="surrogatepass"
        )
    except (ValueError, OverflowError) as error:  # such as an array over 4 GB
        raise TypeError(error) from None


def _deserialise(content: Any) -> Any:
    return msgpack.unpackb(
        content, ext_hook=_decode_extension, strict_map_key=False, unicode_errors="surrogatepass"
    )


def _encode_extension(value: Any) -> msgpack.ExtType:
    if type(value) is tuple:
        return msgpack.ExtType(_TUPLE, _serialise(list(value)))
    if type(value) is np.ma.MaskedArray:
        return msgpack.ExtType(_MASKED, _serialise([value.data, np.ma.getmaskarray(value)]))
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        import pyarrow

        cells = memoryview(pyarrow.compress(np.ravel(value).view(np.uint8), "lz4_raw"))
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
        return msgpack.ExtType(code, _serialise([value.dtype.str, list(value.shape), cells]))
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _decode_extension(code: int, content: bytes) -> Any:
    parts = _deserialise(content)
    if code == _TUPLE:
        return tuple(parts)
    if code == _MASKED:
        return np.ma.MaskedArray(*parts)
    import pyarrow

    dtype, shape, cells = parts
    cells = pyarrow.decompress(cells, math.prod(shape) * np.dtype(dtype).itemsize, "lz4_raw")
    array = np.frombuffer(cells, dtype).reshape(shape).copy()
    return array if code == _ARRAY else array[()]
