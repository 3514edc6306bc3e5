"""R's serialization format, which `.rds` and `.RData` files hold. Nothing in them is run.

A workspace may hold any object, and each must be parsed to reach the next. The rdata package stops
at raw vectors, promises and base R's functions, so this follows R's own `serialize.c`.
"""

from __future__ import annotations

import bz2
import io
import lzma
import re
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import limits
from sepgpu.data.readers import streams

MAGIC = rb"(RD[XAB][23]\n)?(X\n\0\0\0[\x02\x03]|B\n[\x02\x03]\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n)"
NA_INTEGER = -(2**31)
_HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_BLOCK = 1 << 26


class Kind(IntEnum):
    """The types whose content matters here, by R's numbers."""

    SYMBOL = 1
    PAIRS = 2
    STRING = 9
    LOGICAL = 10
    INTEGER = 13
    DOUBLE = 14
    COMPLEX = 15
    CHARACTER = 16
    LIST = 19
    RAW = 24
    ALTREP = 238
    NULL = 254


_ENVIRONMENT, _EXPRESSION, _BYTECODE, _POINTER, _WEAK, _S4, _REFERENCE = 4, 20, 21, 22, 23, 25, 255
_CALL = 6
_PAIRED = (Kind.PAIRS, _CALL, 3, 5, 17)  # and closures, promises and `...`
_PRIMITIVES = (7, 8)
_PACKAGES = (247, 248, 249)
_SINGLETONS = (241, 242, 250, 251, 252, 253, Kind.NULL)  # R's own environments and markers
_CODE_WITH_ATTRIBUTES, _CODE_REPEATED, _CODE_DEFINED = (239, 240), 243, 244
_TYPES = {Kind.LOGICAL: "i4", Kind.INTEGER: "i4", Kind.DOUBLE: "f8"}


@dataclass(frozen=True)
class RObject:
    """`values` is an array or a range of numbers, a list of strings, or a list of objects."""

    kind: int
    values: Any = ()
    attributes: dict[str, RObject] = field(default_factory=dict)

    def attribute(self, name: str) -> Any:
        """An attribute's values, which are empty if it is not set."""
        return self.attributes.get(name, NULL).values

    def inherits(self, name: str) -> bool:
        return name in (*self.attribute("class"), *self.attribute(".S3Class"))

    def named(self) -> dict[str, RObject]:
        """The items of a list, by name."""
        return dict(zip(self.attribute("names"), self.values, strict=False))


NULL = RObject(Kind.NULL)


def load(path: Path) -> RObject:
    """The object in a file. A workspace is a list of `Kind.PAIRS`."""
    content = io.BytesIO()
    with _open(path) as file:
        while block := file.read(_BLOCK):
            limits.require_memory(content.tell() + len(block), "it")
            content.write(block)
    content.seek(0)
    return _Parser(content).item()


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"\x28\xb5\x2f\xfd":
        import pyarrow as pa

        return pa.input_stream(path, compression="zstd")
    if start.startswith(b"BZh"):
        return bz2.open(path)
    return lzma.open(path) if start == b"\xfd7zX" else streams.open_bytes(path)


class _Parser:
    def __init__(self, file: io.BytesIO) -> None:
        self._file, self._seen = file, list[RObject]()
        if not re.match(MAGIC, file.read(32)):
            raise ValueError("it does not begin as R's files do")
        file.seek(0)
        form = file.readline()
        form = file.readline() if form.startswith(b"RD") else form
        self._ascii, self._big_endian = form.startswith(b"A"), form.startswith(b"X")
        version, _, _ = self._numbers("i4", 3)
        self._encoding = self._bytes(self._integer()).decode() if version == 3 else "utf-8"

    def _exactly(self, size: int) -> bytes:
        if len(content := self._file.read(size)) != size:
            raise EOFError("it ends too soon")
        return content

    def _line(self) -> bytes:
        if not (line := self._file.readline()):
            raise EOFError("it ends too soon")
        return line.rstrip(b"\r\n")

    def _integer(self) -> int:
        if self._ascii:
            return NA_INTEGER if (line := self._line()) == b"NA" else int(line)
        order: Any = "big" if self._big_endian else "little"
        return int.from_bytes(self._exactly(4), order, signed=True)

    def _numbers(self, dtype: str, count: int) -> NDArray[Any]:
        if not self._ascii:
            stored = np.dtype((">" if self._big_endian else "<") + dtype)
            return np.frombuffer(self._exactly(count * stored.itemsize), stored).astype(dtype)
        if dtype == "i4":
            return np.array([self._integer() for _ in range(count)], dtype)
        words = (self._line().decode().replace("NaN", "NA") for _ in range(count))
        return np.array(
            [np.nan if w == "NA" else float.fromhex(w) if "x" in w else float(w) for w in words]
        )

    def _bytes(self, size: int) -> bytes:
        if not self._ascii:
            return self._exactly(size)
        return self._line().replace(rb"\?", b"?").decode("unicode_escape").encode("latin-1")

    def _length(self) -> int:
        length = self._integer()
        return length if length >= 0 else self._integer() << 32 | self._integer() % 2**32

    def _string(self, flags: int) -> str | None:
        if (size := self._integer()) < 0:
            return None
        stored = self._bytes(size)
        encoding = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self._encoding
        try:
            return stored.decode(encoding)
        except (UnicodeError, LookupError):
            return stored.decode(errors="backslashreplace")

    def _remember(self, item: RObject) -> RObject:
        """Later references count the symbols, environments and pointers that came before."""
        self._seen.append(item)
        return item

    def _skip(self, count: int) -> None:
        for _ in range(count):
            self.item()

    def item(self, flags: int | None = None) -> RObject:
        flags = self._integer() if flags is None else flags
        kind = flags & 255
        if kind in _SINGLETONS:
            return NULL
        if kind == _REFERENCE:
            return self._seen[(flags >> 8 or self._integer()) - 1]
        if kind == Kind.SYMBOL:
            return self._remember(RObject(kind, self.item().values))
        if kind in _PAIRED:
            return self._pairs(flags)
        if kind == Kind.ALTREP:
            about, state = self.item(), self.item()
            return _expanded(about.values[0].values[0], state, self.item().named())
        if kind in (_ENVIRONMENT, *_PACKAGES):
            self._integer()
            found = self._remember(RObject(kind))
            self._skip(4 if kind == _ENVIRONMENT else self._integer())
            return found
        values = self._values(kind, flags)
        return RObject(kind, values, self.item().named() if flags & _HAS_ATTRIBUTES else {})

    def _values(self, kind: int, flags: int) -> Any:
        if kind in _TYPES:
            return self._numbers(_TYPES[Kind(kind)], self._length())
        if kind == Kind.STRING:
            return [self._string(flags)]
        if kind == Kind.CHARACTER:
            return [self._string(self._integer()) for _ in range(self._length())]
        if kind in (Kind.LIST, _EXPRESSION):
            return [self.item() for _ in range(self._length())]
        if kind == Kind.COMPLEX:
            self._numbers("f8", 2 * self._length())
        elif kind == Kind.RAW and self._ascii:
            for _ in range(self._length()):
                self._line()
        elif kind in (Kind.RAW, *_PRIMITIVES):
            self._bytes(self._length())
        elif kind in (_POINTER, _WEAK):
            self._remember(RObject(kind))
            self._skip(2 if kind == _POINTER else 0)
        elif kind == _BYTECODE:
            self._integer()
            self._skip_bytecode()
        elif kind != _S4:
            raise ValueError(f"R has no type {kind}")
        return ()

    def _pairs(self, flags: int) -> RObject:
        """A linked list, with its tags as its names."""
        kind, names, values = flags & 255, [], []
        while flags & 255 in _PAIRED:
            self._skip(bool(flags & _HAS_ATTRIBUTES))
            tag = self.item() if flags & _HAS_TAG else NULL
            names.append(tag.values[0] if tag.kind == Kind.SYMBOL else "")
            values.append(self.item())
            flags = self._integer()
        if (last := self.item(flags)) is not NULL:
            values.append(last)
        return RObject(kind, values, {"names": RObject(Kind.CHARACTER, names)})

    def _skip_bytecode(self) -> None:
        self.item()
        for _ in range(self._integer()):
            if (kind := self._integer()) == _BYTECODE:
                self._skip_bytecode()
            else:
                self._skip_code(kind)

    def _skip_code(self, kind: int) -> None:
        """One of the constants of compiled code, whose calls are linked lists of their own kind."""
        while kind in (Kind.PAIRS, _CALL, *_CODE_WITH_ATTRIBUTES, _CODE_DEFINED):
            if kind == _CODE_DEFINED:
                _, kind = self._integer(), self._integer()
            self._skip(1 + (kind in _CODE_WITH_ATTRIBUTES))
            self._skip_code(self._integer())
            kind = self._integer()
        if kind == _CODE_REPEATED:
            self._integer()
        else:
            self.item()


def _expanded(form: str, state: RObject, attributes: dict[str, RObject]) -> RObject:
    """A vector that R stored in a short form, such as `1:9`. An unknown form stays `ALTREP`."""
    if form in ("compact_intseq", "compact_realseq"):
        count, start, step = map(int, state.values)
        kind = Kind.INTEGER if form == "compact_intseq" else Kind.DOUBLE
        return RObject(kind, range(start, start + count * step, step), attributes)
    if form == "deferred_string":
        numbers, penalty = state.values
        return RObject(Kind.CHARACTER, _as_character(numbers, penalty.values[0]), attributes)
    if form.startswith(("wrap_", "arrow::")):
        inner = state.values[0] if state.kind == Kind.PAIRS else state
        return RObject(inner.kind, inner.values, attributes)
    return RObject(Kind.ALTREP, (), attributes)


def _as_character(numbers: RObject, penalty: int) -> list[str | None]:
    """R writes 15 digits, with an exponent if that is shorter by more than `penalty`."""
    limits.require_memory(100 * len(numbers.values), "it")
    values = np.asarray(numbers.values)

    def written(value: float) -> str | None:
        if value != value or (numbers.kind == Kind.INTEGER and value == NA_INTEGER):
            return None
        if numbers.kind == Kind.INTEGER:
            return str(value)
        near = float(f"{value:.15g}")
        fixed = np.format_float_positional(near, trim="-").replace("inf", "Inf")
        scientific = np.format_float_scientific(near, trim="-")
        return scientific if len(fixed) > len(scientific) + penalty else fixed

    distinct, codes = np.unique(values, return_inverse=True)
    return np.array(list(map(written, distinct.tolist())), object)[codes].tolist()
