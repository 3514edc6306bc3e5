"""HDF5 files. An array's key is its path, such as train/features."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sepgpu.data.readers.array_files import ArrayOnDisk, Openers
from sepgpu.data.wording import quote
from sepgpu.errors import InputError

MAGIC = b"\x89HDF\r\n\x1a\n"
SUFFIXES = (".h5", ".hdf5", ".hdf")


class _Stored(ArrayOnDisk):
    """Its `file` is h5py's data set."""

    def read_into(self, out: NDArray[Any]) -> None:
        if out.dtype == self.dtype and out.dtype.kind in "iuf" and out.size:
            self.file.read_direct(out)
        else:
            out[...] = self.file[...]


def arrays(path: Path, stack: ExitStack) -> Openers:
    """The arrays in the file itself. Links to other files are not followed."""
    import h5py

    file = stack.enter_context(h5py.File(path, "r"))
    keys: list[str] = []
    file.visit(keys.append)
    return {
        key: partial(_stored, key, item)
        for key in keys
        if isinstance(item := file[key], h5py.Dataset)
    }


def _stored(key: str, item: Any) -> _Stored:
    import h5py

    if item.external or item.is_virtual:
        raise InputError(f"the values of {quote(key)} lie in other files: copy them into this one")
    if item.dtype.kind == "O" and not h5py.check_string_dtype(item.dtype):
        raise InputError(f"{quote(key)} holds lists or references: save it as a rectangular array")
    return _Stored(key, item, item.shape or (), item.dtype)
