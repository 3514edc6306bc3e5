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

from zlib_ng import zlib_ng

from sepgpu.data import arrays, keras, mnist, stored, svmlight
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import Options
from sepgpu.errors import InputError

_DAMAGE: tuple[Any, ...] = (
    OSError, EOFError, ValueError, NotImplementedError, RuntimeError, SyntaxError, TokenError,
    struct.error, zipfile.BadZipFile, zlib.error, zlib_ng.error, KeyError,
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
    need_labels: bool = True,
) -> Dataset:
    """Read a file, a folder, or a data set by name. docs/inputs.md describes each option.

    Without `need_labels`, an array or a folder of images that has none is one class, "all".
    """
    options = Options(label, columns, drop, categorical, drop_missing, decimal)
    if source == mnist.SAMPLE and options == Options():
        return mnist.sample()
    path = mnist.locate() if source == "mnist" else Path(source).expanduser()
    with _reading(path), ExitStack() as stack:
        if source in (*keras.OFFERED, *keras.PICKLED) and not path.exists():
            data = _from_arrays(*keras.read(str(source)), options)
        else:
            file = stack.enter_context(_seekable(path))
            beside = Path(labels).expanduser() if labels else None
            data = _read(file, options, sheet, beside, need_labels)
    reading = options.given() | ({} if sheet is None else {"sheet": sheet})
    if known := mnist.recognise(data):
        return replace(known, reading=reading)
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
    if source == "mnist" and not (columns or drop or categorical):
        notice = f"{path} does not hold MNIST: its content differs."
        data = replace(data, notices=(*data.notices, notice))
    return replace(data, name="./mnist" if name == "mnist" else name, reading=reading)


def default_data() -> Dataset:
    """MNIST or, where no copy can be had, a sample of it that says so."""
    try:
        return load("mnist")
    except mnist.UnavailableError as reason:
        return mnist.sample(reason)


@contextmanager
def _seekable(path: Path) -> Iterator[Path]:
    """The path or, for a pipe, which can be read only once, a copy."""
    if not path.is_fifo():
        yield path
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(path.read_bytes())
        yield copy


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises into one line that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError as error:
        raise InputError(
            f"{error.filename or path} does not exist: give a file, a folder, or mnist"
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
    path: Path, options: Options, sheet: str | None, labels: Path | None, need_labels: bool
) -> Dataset:
    """Tell the format from the content, and read it."""
    kind = _format(path)
    if sheet is not None and kind != "xlsx":
        raise InputError("--sheet applies only to a workbook: omit it")
    if labels is not None and kind != "array":
        raise InputError("--labels applies only to a .npy or IDX file: omit it")
    if kind in ("npz", "array", "idx folder"):
        with ExitStack() as stack:
            return _from_stored(path, kind, options, labels, need_labels, stack)
    if kind == "image folder":
        from sepgpu.data import images

        X, y, notices = images.read(path, need_labels)
        data = arrays.labelled(X, y, options)
        return replace(data, notices=(*notices, *data.notices))
    if kind == "svmlight":
        return svmlight.read(path, options)

    from sepgpu.data import delimited, frames, spreadsheet, tables

    if kind == "xlsx":
        return tables.to_dataset(spreadsheet.read(path, sheet, options), options)
    table = frames.read_parquet(path) if kind == "parquet" else delimited.read(path, options)
    return tables.to_dataset(table, options)


def _format(path: Path) -> str:
    if path.is_dir():
        return "idx folder" if stored.idx_files(path) else "image folder"
    with stored.open_bytes(path) as file:
        start = file.read(1 << 12)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not start:
        raise InputError("it is empty: give a file that holds data")
    if start.startswith(b"\x80") or suffix in (".pkl", ".pickle", ".joblib", ".pt"):
        raise InputError("pickles are never loaded: save the data as .npz, Parquet or CSV")
    if start.startswith(b"\xd0\xcf\x11\xe0") or suffix in (".ods", ".xlsb", ".numbers"):
        raise InputError("this kind of workbook is not read: save it as .xlsx with no password")
    if start.startswith(b"PK\3\4") or suffix in (".npz", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            return "xlsx" if "[Content_Types].xml" in archive.namelist() else "npz"
    if stored.is_array(start) or suffix == ".npy":
        return "array"
    if start.startswith(b"PAR1\x15") or suffix == ".parquet":
        return "parquet"
    return "svmlight" if suffix in svmlight.SUFFIXES or svmlight.looks_like(start) else "text"


def _from_stored(
    path: Path,
    kind: str,
    options: Options,
    labels: Path | None,
    need_labels: bool,
    stack: ExitStack,
) -> Dataset:
    if kind == "npz":
        parts = stored.open_npz(stack.enter_context(zipfile.ZipFile(path)), stack, need_labels)
    elif kind == "idx folder":
        parts = stored.open_idx_folder(stored.idx_files(path), stack)
    elif labels := labels or stored.idx_labels(path):
        parts = stored.Labelled(
            {None: (stored.open_array(path, stack), stored.open_array(labels, stack))}
        )
    else:
        X = stored.open_array(path, stack)
        if not (need_labels or X.dtype.names or options.label):
            return _from_arrays(*stored.Labelled({None: (X, None)}).read(), options)
        if not X.dtype.names and (len(X.shape) != 2 or options.label is None):
            raise InputError(
                "it has no labels: name their file with --labels, or a column with --label"
            )
        return arrays.labelled(stored.concatenate([X]), None, options)
    return _from_arrays(*parts.read(), options)


def _from_arrays(X: Any, y: Any, splits: Mapping[str, range], options: Options) -> Dataset:
    data = arrays.labelled(X, y, options)
    if splits and data.row_numbers is not None:
        raise InputError("--drop-missing would renumber its splits: save the rows as X and y")
    return replace(data, splits=splits)
