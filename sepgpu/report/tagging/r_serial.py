"""R's serialization format, for vectors and lists: the reverse of `data/readers/r_objects.py`."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping

import numpy as np

from sepgpu.data.readers.r_objects import Kind, RObject

NUMBERS = {Kind.LOGICAL: "i4", Kind.INTEGER: "i4", Kind.DOUBLE: "f8"}
_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _UTF8, _S4, _ASCII = (1 << k for k in (8, 9, 10, 15, 16, 18))
_HEADER = b"X\n" + struct.pack(">3i", 2, 0x40000, 0x20300)  # format 2, which any R since 2.3 reads
_integers = struct.Struct(">2i").pack


def rds(item: RObject) -> bytes:
    return b"".join([_HEADER, *_item(item)])


def rda(name: str, item: RObject) -> bytes:
    return b"".join([b"RDX2\n", _HEADER, *_pairs({name: item})])


def is_data(item: RObject) -> bool:
    """Whether it can be written. Code, environments and pointers cannot."""
    if item.kind == Kind.LIST:
        return all(map(is_data, item.values))
    return item.kind in (*NUMBERS, Kind.CHARACTER, Kind.NULL)


def _item(item: RObject) -> Iterator[bytes]:
    if item.kind == Kind.NULL:
        yield Kind.NULL.to_bytes(4)
        return
    about = {name: value for name, value in item.attributes.items() if is_data(value)}
    flags = item.kind | _HAS_ATTRIBUTES * bool(about)
    if "class" in about:
        flags |= _OBJECT | _S4 * ("package" in about["class"].attributes)
    yield _integers(flags, len(item.values))
    if item.kind == Kind.LIST:
        for part in item.values:
            yield from _item(part)
    elif item.kind == Kind.CHARACTER:
        yield from map(_string, item.values)
    else:
        yield np.asarray(item.values).astype(">" + NUMBERS[Kind(item.kind)]).tobytes()
    if about:
        yield from _pairs(about)


def _pairs(items: Mapping[str, RObject]) -> Iterator[bytes]:
    for name, item in items.items():
        yield _integers(Kind.PAIRS | _HAS_TAG, Kind.SYMBOL) + _string(name)
        yield from _item(item)
    yield Kind.NULL.to_bytes(4)


def _string(text: str | None) -> bytes:
    if text is None:
        return _integers(Kind.STRING, -1)
    stored = text.encode()
    return _integers(Kind.STRING | (_ASCII if text.isascii() else _UTF8), len(stored)) + stored
