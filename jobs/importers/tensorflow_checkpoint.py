"""Reads a TensorFlow checkpoint's float tensors, so that importing one needs no TensorFlow.

The `.index` file is an uncompressed LevelDB table, from a name to a `BundleEntryProto`.
"""

from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from datamodules.errors import InputError

_MAGIC, _FOOTER = bytes.fromhex("57fb808b247547db"), 48
_TYPE, _SHAPE, _SHARD, _OFFSET, _SIZE, _SLICES = 1, 2, 3, 4, 5, 7
_FLOAT32 = 1


def read_checkpoint(index: Path, wanted: Callable[[str], bool]) -> dict[str, np.ndarray]:
    try:
        entries = {key.decode(): dict(_fields(value)) for key, value in _table(index.read_bytes())}
        shards = entries.pop("")[1]
        return {name: _array(index, e, shards) for name, e in entries.items() if wanted(name)}
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", error.filename) from None
    except (ValueError, LookupError, TypeError, DecodeError) as error:
        raise InputError(f"not a whole TensorFlow checkpoint: {error}", index) from None


def _array(index: Path, entry: dict[int, Any], shards: int) -> np.ndarray:
    if entry[_TYPE] != _FLOAT32 or _SLICES in entry:
        raise ValueError("a tensor is not one array of 32-bit floats")
    shape = [dict(_fields(axis)).get(1, 0) for _, axis in _fields(entry.get(_SHAPE, b""))]
    path = index.with_suffix(f".data-{entry.get(_SHARD, 0):05}-of-{shards:05}")
    offset, size = entry.get(_OFFSET, 0), entry.get(_SIZE, 0)
    if offset + size > path.stat().st_size:
        raise ValueError(f"{path.name} is cut short")
    return np.fromfile(path, "<f4", size // 4, offset=offset).reshape(shape)


def _fields(message: bytes) -> list[tuple[int, Any]]:
    return [
        (field.field_number, field.data) for field in UnknownFieldSet(Empty.FromString(message))
    ]


def _table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    if not data.endswith(_MAGIC):
        raise ValueError("its index does not end as one does")
    footer = BytesIO(data[-_FOOTER:])
    _varint(footer), _varint(footer)  # the place of a block of filters
    for _, place in _block(data, footer):
        yield from _block(data, BytesIO(place))


def _block(data: bytes, place: BytesIO) -> Iterator[tuple[bytes, bytes]]:
    """Yield the keys and values of an index block.

    Each key says how much it shares with the one before, and a list of offsets ends the block.
    """
    start = _varint(place)
    end = start + _varint(place)
    if data[end]:
        raise ValueError("its index is compressed")
    length = end - start - 4 * (1 + int.from_bytes(data[end - 4 : end], "little"))
    entries, key = BytesIO(data[start:end]), b""
    while entries.tell() < length:
        shared, own, size = (_varint(entries) for _ in range(3))
        key = key[:shared] + entries.read(own)
        yield key, entries.read(size)


def _varint(stream: BytesIO) -> int:
    value = 0
    for shift in range(0, 63, 7):
        byte = stream.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number in its index has no end")
