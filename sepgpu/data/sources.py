"""From what the user named, a file, a folder or a data set, to labelled rows."""

import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

from sepgpu.data import arrays, mnist, stored
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import Options
from sepgpu.errors import InputError

KERAS_NAMES = ("fashion_mnist", "boston_housing")[:1]
_DAMAGE = (
    OSError, EOFError, ValueError, NotImplementedError, RuntimeError, SyntaxError, TokenError,
    struct.error, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


def load(
    source: str | os.PathLike[str],
    *,
    label: str | None = None,
    columns: Sequence[str] = (),
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    drop_missing: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    labels: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Read a file, a folder, or a data set by name. docs/inputs.md describes each option."""
    options = Options(label, columns, drop, categorical, drop_missing, decimal)
    path = _locate(source)
    with _reading(path), ExitStack() as stack:
        data = _read(path, options, sheet, Path(labels).expanduser() if labels else None, stack)
    if known := mnist.recognise(data):
        return known
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
    if source == "mnist" and not (columns or drop or categorical):
        notice = f"{path} does not hold MNIST: its content differs."
        data = replace(data, notices=(*data.notices, notice))
    return replace(data, name="./mnist" if name == "mnist" else name)


def default_data() -> Dataset:
    """MNIST or, where no copy can be had, a sample of it that says so."""
    try:
        return load("mnist")
    except mnist.UnavailableError as reason:
        return mnist.sample(reason)


def _locate(source: str | os.PathLike[str]) -> Path:
    if source == "mnist":
        return mnist.locate()
    return Path(source).expanduser()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises into one line that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError as error:
        raise InputError(
            f"{error.filename or path} does not exist: give a file, a folder, mnist or fashion_mnist"
        ) from None
    except PermissionError as error:
        raise InputError(
            f"{error.filename or path} may not be read: check its permissions"
        ) from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory: use fewer rows or columns") from None
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path} is damaged ({reason}): get or save a fresh copy") from None


def _read(
    path: Path, options: Options, sheet: str | None, labels: Path | None, stack: ExitStack
) -> Dataset:
    if path.is_dir():
        return _from_arrays(*stored.open_idx_folder(stored.idx_files(path), stack).read(), options)
    start = stack.enter_context(stored.open_bytes(path)).read(8)
    if stored.is_array(start) and labels:
        pair = stored.open_array(path, stack), stored.open_array(labels, stack)
        return _from_arrays(*stored.Labelled({None: pair}).read(), options)
    archive = stack.enter_context(zipfile.ZipFile(path))
    return _from_arrays(*stored.open_npz(archive, stack).read(), options)


def _from_arrays(X: Any, y: Any, splits: Mapping[str, range], options: Options) -> Dataset:
    data = arrays.labelled(X, y, options)
    if splits and data.row_numbers is not None:
        raise InputError("--drop-missing would renumber its splits: save the rows as X and y")
    return replace(data, splits=splits)
