"""Arrays stored behind a header (.npy, .npz and IDX), sized up before any data is read."""

import re
import struct
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from sepgpu.data import limits
from sepgpu.data.arrays import one_class
from sepgpu.data.dataset import split_ranges
from sepgpu.data.readers.streams import open_bytes
from sepgpu.errors import InputError

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_IDX_SPLITS = (("train", "train"), ("test", "t10k"), ("test", "test"))  # and their marks in names
_BLOCK = 1 << 18  # bytes inflated at a time: they are copied while still in the cache


@dataclass(frozen=True)
class ArrayOnDisk:
    """An array whose header has been read, and whose data comes next in `file`."""

    name: str
    file: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran: bool = False

    def read_into(self, out: NDArray[Any]) -> None:
        direct = out.dtype == self.dtype and not self.fortran
        shape_on_disk = self.shape[::-1] if self.fortran else self.shape
        target = out if direct else np.empty(shape_on_disk, self.dtype)
        self.fill(target)
        if self.file.read(1):  # reading to the end also checks the checksum
            raise ValueError(f"{self.name} is longer than its header says")
        if not direct:
            out[...] = target.T if self.fortran else target

    def in_memory(self) -> "ArrayOnDisk":
        """The same array, with its file read to the end."""
        values = concatenate([self])
        return ArrayOnDisk(self.name, BytesIO(values.tobytes()), self.shape, values.dtype)

    def fill(self, target: NDArray[Any]) -> None:
        """Fill an array with the file's next bytes."""
        space = target.reshape(-1).view(np.uint8)
        for start in range(0, len(space), _BLOCK):
            block = space[start : start + _BLOCK]
            if self.file.readinto(block.data) != len(block):
                raise EOFError(f"{self.name} ends early")


Openers = Mapping[str, Callable[[], ArrayOnDisk]]  # a file's arrays, by key


@dataclass(frozen=True)
class SplitsOnDisk:
    """The rows and labels of each split, in order; the only split of unsplit data is `None`.

    Rows without labels form one class.
    """

    parts: Mapping[str | None, tuple[ArrayOnDisk, ArrayOnDisk | None]]

    def read(self) -> tuple[NDArray[Any], NDArray[Any], dict[str, range]]:
        for x, y in self.parts.values():
            if y and x.shape[:1] != y.shape[:1]:
                raise InputError(
                    f"{x.name} has shape {x.shape} and {y.name} has {y.shape}: give one label a row"
                )
        rows, labels = zip(*self.parts.values(), strict=True)
        X = concatenate(rows)
        every_label = concatenate(labels) if all(labels) else one_class(len(X))
        sizes = {name: x.shape[0] for name, (x, _) in self.parts.items() if name}
        return X, every_label, split_ranges(sizes)


def concatenate(parts: Sequence[ArrayOnDisk]) -> NDArray[Any]:
    """Read arrays straight into one."""
    first = parts[0]
    for part in parts:
        if not part.shape:
            raise InputError(f"{part.name} is a single value: give an array of rows")
        if part.shape[1:] != first.shape[1:]:
            raise InputError(
                f"{first.name} has shape {first.shape} and {part.name} has {part.shape}: "
                "give every split the same columns"
            )
    rows, columns = sum(part.shape[0] for part in parts), prod(first.shape[1:])
    dtype = np.result_type(*(part.dtype for part in parts))
    if dtype.kind == "f" and any(p.dtype.kind in "iu" and p.dtype.itemsize == 8 for p in parts):
        dtype = np.dtype(object)  # no numeric type holds both
    limits.require_shape(rows, columns, first.name)
    limits.require_memory(rows * columns * dtype.itemsize, first.name)
    out, start = np.empty((rows, *first.shape[1:]), dtype), 0
    for part in parts:
        part.read_into(out[start : start + part.shape[0]])
        start += part.shape[0]
    return out


def is_array(start: bytes) -> bool:
    return start.startswith(npy.MAGIC_PREFIX) or _is_idx(start)


def _is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in IDX_TYPES


def open_array(path: Path, stack: ExitStack) -> ArrayOnDisk:
    """A .npy or IDX file."""
    return _header(path.name, stack.enter_context(open_bytes(path)))


def _header(name: str, file: Any) -> ArrayOnDisk:
    start = file.read(4)
    if _is_idx(start):
        shape = struct.unpack(f">{start[3]}I", file.read(4 * start[3]))
        return ArrayOnDisk(name, file, shape, np.dtype(IDX_TYPES[start[2]]))
    start += file.read(4)
    if not start.startswith(npy.MAGIC_PREFIX):
        raise ValueError(f"{name} has neither a NumPy nor an IDX header")
    read = npy.read_array_header_1_0 if start[6:7] == b"\1" else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled Python objects, which are never loaded: "
            "save it as numbers or text, with astype(float) or astype(str)"
        )
    return ArrayOnDisk(name, file, shape, dtype, fortran)


def npz_arrays(path: Path, stack: ExitStack) -> Openers:
    """The arrays of a .npz file."""
    archive = stack.enter_context(zipfile.ZipFile(path))

    def member(info: zipfile.ZipInfo) -> ArrayOnDisk:
        file: Any = stack.enter_context(archive.open(info))
        if info.compress_type == zipfile.ZIP_DEFLATED:
            # zipfile has no hook for this. zlib-ng inflates over twice as fast as zlib.
            file._decompressor = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)
        return _header(info.filename.removesuffix(".npy"), file)

    return {
        info.filename.removesuffix(".npy"): partial(member, info) for info in archive.infolist()
    }


def idx_files(folder: Path) -> dict[tuple[str | None, str], Path]:
    """A folder's IDX files by split and by role, which is "images" or "labels"."""
    found: dict[tuple[str | None, str], Path] = {}
    for path in sorted(folder.iterdir()):
        role = re.search(r"(images|labels)[-._]idx\d", path.name.lower())
        if role and path.is_file() and not path.name.startswith("."):
            name = path.name.lower()
            split = next((split for split, mark in _IDX_SPLITS if mark in name), None)
            first = found.setdefault((split, role[1]), path)
            if first.name != path.name.removesuffix(".gz") and first != path:
                raise InputError(
                    f"both {first.name} and {path.name} are here: "
                    "name one image file, and its labels with --labels"
                )
    return found


def idx_labels(images: Path) -> Path | None:
    """The label file that lies beside an IDX image file under the usual name."""
    beside = images.with_name(re.sub(r"images([-._])idx\d", r"labels\1idx1", images.name))
    return beside if beside != images and beside.is_file() else None


def open_idx_folder(files: dict[tuple[str | None, str], Path], stack: ExitStack) -> SplitsOnDisk:
    present = {split for split, _ in files}
    parts: dict[str | None, tuple[ArrayOnDisk, ArrayOnDisk]] = {}
    splits: list[str | None] = [split for split in ("train", "test") if split in present]
    for split in splits or [None]:
        for role in ("images", "labels"):
            if (split, role) not in files:
                raise InputError(f"the IDX file of {split or 'the'} {role} is missing: add it")
        parts[split] = (
            open_array(files[split, "images"], stack),
            open_array(files[split, "labels"], stack),
        )
    return SplitsOnDisk(parts)
