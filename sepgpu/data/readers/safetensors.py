"""The .safetensors format: the length of a JSON header, the header, and the arrays' bytes."""

from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sepgpu.data.readers.array_files import ArrayOnDisk, Openers
from sepgpu.data.wording import quote
from sepgpu.errors import InputError

_LONGEST_HEADER = 100_000_000  # bytes, as the format has it
_TYPES = {
    "BOOL": "?", "U8": "u1", "I8": "i1", "U16": "<u2", "I16": "<i2", "U32": "<u4", "I32": "<i4",
    "U64": "<u8", "I64": "<i8", "F16": "<f2", "F32": "<f4", "F64": "<f8",
}  # fmt: skip
_SHORT_FLOATS = {"BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}

_Size = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class _Entry(msgspec.Struct):
    dtype: str
    shape: tuple[_Size, ...]
    data_offsets: tuple[_Size, _Size]


@dataclass(frozen=True, kw_only=True)
class _Tensor(ArrayOnDisk):
    """It starts at `offset` in the file. `dtype` holds every value of the `stored` type."""

    offset: int
    stored: np.dtype[Any]

    def read_into(self, out: NDArray[Any]) -> None:
        target = out if out.dtype == self.stored else np.empty(self.shape, self.stored)
        self.file.seek(self.offset)
        self.fill(target)
        if target is not out:
            out[...] = target


def looks_like(start: bytes) -> bool:
    """Whether a file that begins so is in this format."""
    return start[8:9] == b"{" and int.from_bytes(start[:8], "little") <= _LONGEST_HEADER


def arrays(file: Any) -> Openers:
    """The arrays of an open file."""
    length = int.from_bytes(file.read(8), "little")
    if length > _LONGEST_HEADER:
        raise ValueError("it has no safetensors header")
    header = msgspec.json.decode(file.read(length), type=dict[str, msgspec.Raw])
    header.pop("__metadata__", None)
    entries = {key: msgspec.json.decode(raw, type=_Entry) for key, raw in header.items()}
    _require_packed(entries)
    return {key: partial(_tensor, key, entry, file, 8 + length) for key, entry in entries.items()}


def _require_packed(entries: dict[str, _Entry]) -> None:
    """The format has each tensor begin where another ends."""
    reached, last = 0, ""
    for (start, end), key in sorted((entry.data_offsets, key) for key, entry in entries.items()):
        if start < reached:
            raise ValueError(f"the tensors {quote(last)} and {quote(key)} share bytes")
        if start > reached:
            raise ValueError(f"the bytes before {quote(key)} belong to no tensor")
        reached, last = end, key


def _tensor(key: str, entry: _Entry, file: Any, data_start: int) -> _Tensor:
    if entry.dtype in _SHORT_FLOATS:
        import ml_dtypes

        stored, dtype = np.dtype(getattr(ml_dtypes, _SHORT_FLOATS[entry.dtype])), np.dtype("f4")
    elif entry.dtype in _TYPES:
        stored = dtype = np.dtype(_TYPES[entry.dtype])
    else:
        raise InputError(f"{quote(key)} has type {quote(entry.dtype)}: save it as float32")
    start, end = entry.data_offsets
    if end - start != prod(entry.shape) * stored.itemsize:
        raise ValueError(f"the size of {quote(key)} does not fit its shape")
    return _Tensor(key, file, entry.shape, dtype, offset=data_start + start, stored=stored)
