"""From what the user named, a file, a folder or a data set, to labelled rows."""

import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import msgspec
from zlib_ng import zlib_ng

from sepgpu.data import arrays
from sepgpu.data.dataset import Dataset
from sepgpu.data.named import keras, mnist
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import (
    archives,
    array_files,
    formats,
    hdf5,
    images,
    json_records,
    safetensors,
    streams,
    svmlight,
    text,
)
from sepgpu.data.readers.formats import FileFormat
from sepgpu.data.tables import design, former
from sepgpu.data.tables.table import SourceTable
from sepgpu.errors import InputError

_DAMAGE: tuple[Any, ...] = (
    OSError, EOFError, ValueError, NotImplementedError, RuntimeError, SyntaxError, TokenError,
    struct.error, zipfile.BadZipFile, zlib.error, zlib_ng.error, KeyError, msgspec.DecodeError,
)  # fmt: skip


class _LabelFileError(InputError):
    """It names its own file, and not that of the rows."""


def load(source: str | os.PathLike[str], *, need_labels: bool = True, **reading: Any) -> Dataset:
    """Read a file, a folder, or a data set by name. `reading` holds `ReadingOptions`.

    Without `need_labels`, an array or a folder of images that has none is one class, "all".
    """
    return read(source, ReadingOptions.from_keywords(reading, files=True), need_labels)


def read(
    source: str | os.PathLike[str],
    options: ReadingOptions,
    need_labels: bool = True,
    fingerprint: str | None = None,
) -> Dataset:
    """`load`, given its options as one. `fingerprint` is that of a certificate: see `certified`."""
    if source == mnist.SAMPLE and options == ReadingOptions():
        return mnist.sample()
    path = mnist.locate() if source == "mnist" else Path(source).expanduser()
    with _reporting(path), ExitStack() as stack:
        if source in (*keras.OFFERED, *keras.PICKLED) and not path.exists():
            _refuse_unsuited(FileFormat.IDX_FOLDER, options)
            data = _from_arrays(*keras.read(str(source)), options)
        else:
            data = _read(stack.enter_context(_seekable(path)), options, need_labels, fingerprint)
    record = dict(data.reading)
    if options.labels is not None:
        record["labels"] = _beside(path, Path(options.labels).expanduser())
    if known := mnist.recognise(data):
        return replace(known, reading=record, row_names=data.row_names)
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
    if source == "mnist" and not (options.columns or options.drop or options.categorical):
        notice = f"{path} does not hold MNIST: its content differs."
        data = replace(data, notices=(*data.notices, notice))
    name = "./mnist" if name == "mnist" else name
    origin = path.absolute() if path.is_file() else None
    return replace(data, name=name, reading=record, origin=origin)


def row_arrays(source: str | os.PathLike[str], options: ReadingOptions) -> list[str]:
    """What `--array` could name in a file of several arrays; nothing for any other source.

    A source that does not exist is refused.
    """
    path = Path(source).expanduser()
    named = source in ("mnist", mnist.SAMPLE, *keras.OFFERED, *keras.PICKLED)
    if named or os.path.isdir(path):  # noqa: PTH112 (never raises)
        return []
    with _reporting(path), ExitStack() as stack:
        if path.is_fifo():  # it can be read only once
            return []
        kind = formats.identify(path)
        return _archive(path, kind, options, stack).row_arrays() if kind in formats.ARCHIVES else []


def default_data() -> Dataset:
    """MNIST or, where no copy can be had, a sample of it that says so."""
    try:
        return load("mnist")
    except mnist.UnavailableError as reason:
        return mnist.sample(reason)


@contextmanager
def open_table(
    source: str | os.PathLike[str], options: ReadingOptions
) -> Iterator[tuple[SourceTable, str]]:
    """A file's columns, to be read on demand while it is open, and the file's name."""
    path = Path(source).expanduser()
    if not os.path.lexists(path):
        raise InputError(f"{path} does not exist: give a file that holds a table")
    with _reporting(path), _seekable(path) as file:
        kind = formats.identify(file)
        if kind not in formats.TABLES:
            raise InputError("a model needs one table with named columns, such as CSV or Parquet")
        _refuse_unsuited(kind, options)
        yield replace(_read_table(file, kind, options), path=file), path.name


def _beside(source: Path, labels: Path) -> str:
    """A label file's path from the source's folder or, if it lies elsewhere, only its name."""
    folder, file = source.parent.resolve(), labels.parent.resolve() / labels.name
    return file.relative_to(folder).as_posix() if file.is_relative_to(folder) else file.name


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
def _reporting(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises into one line that names the file."""
    try:
        yield
    except _LabelFileError as error:
        raise InputError(str(error)) from None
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
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "")
        raise InputError(f"{path}: it is not all {encoding} text: save it in UTF-8") from None
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path} is damaged ({reason}): get or save a fresh copy") from None


def _read(
    path: Path, options: ReadingOptions, need_labels: bool, fingerprint: str | None
) -> Dataset:
    kind = formats.identify(path)
    _refuse_unsuited(kind, options)
    with ExitStack() as stack:
        if kind in formats.ARCHIVES:
            return _from_archive(_archive(path, kind, options, stack), options, need_labels, stack)
        if kind in (FileFormat.ARRAY, FileFormat.IDX_FOLDER):
            return _from_array_files(path, kind, options, need_labels, fingerprint, stack)
    if kind is FileFormat.IMAGE_FOLDER:
        found = images.read(path, need_labels)
        data = arrays.labelled(found.pixels, found.labels, options).with_row_names(found.names)
        return replace(data, notices=(*found.notices, *data.notices))
    if kind is FileFormat.SVMLIGHT:
        return svmlight.read(path, options)
    table = _read_table(path, kind, options)
    data = former.to_dataset(table, options, None, fingerprint)
    if table.index:
        data = data.with_row_names(design.row_names(table.index, range(len(table.index.names))))
    if table.splits and data.row_numbers is not None:
        notice = "Rows are dropped, so its splits are read as one table."
        return replace(data, notices=(*data.notices, notice))
    return data.with_splits(table.splits)


def _refuse_unsuited(kind: FileFormat, options: ReadingOptions) -> None:
    if options.sheet is not None and kind not in formats.WITH_SHEETS:
        raise InputError("--sheet applies only to a workbook: omit it")
    if options.array is not None and kind not in formats.ARCHIVES:
        raise InputError(
            "--array applies only to a .npz, .safetensors or HDF5 file: omit it, "
            "or name a table's column with --column"
        )
    if options.labels is not None and kind not in (FileFormat.ARRAY, *formats.ARCHIVES):
        raise InputError("--labels applies only to a file of arrays, such as .npy: omit it")
    if options.id is not None and kind in (FileFormat.IMAGE_FOLDER, FileFormat.IDX_FOLDER):
        raise InputError("--id names a column, and images have none: omit it")


def _read_table(path: Path, kind: FileFormat, options: ReadingOptions) -> SourceTable:
    """A reader that brings a large library is imported only when it is needed."""
    if kind is FileFormat.WORKBOOK:
        from sepgpu.data.readers import spreadsheet

        return spreadsheet.read(path, options)
    if kind is FileFormat.PARQUET:
        from sepgpu.data.readers import parquet

        return parquet.read(path)
    if kind is FileFormat.STATISTICAL:
        from sepgpu.data.readers import statistical

        return statistical.read(path, options.sheet)
    if kind is FileFormat.JSON_LINES:
        return json_records.read_lines(text.survey(path))
    if kind is FileFormat.JSON_ARRAY:
        return json_records.read_array(text.survey(path, has_lines=False))
    from sepgpu.data.readers import delimited

    return delimited.read(text.survey(path), options)


def _from_array_files(
    path: Path,
    kind: FileFormat,
    options: ReadingOptions,
    need_labels: bool,
    fingerprint: str | None,
    stack: ExitStack,
) -> Dataset:
    named_labels = Path(options.labels).expanduser() if options.labels else None
    if kind is FileFormat.IDX_FOLDER:
        parts = array_files.open_idx_folder(array_files.idx_files(path), stack)
    elif labels := named_labels or array_files.idx_labels(path):
        both = array_files.open_array(path, stack), _label_file(labels)
        parts = array_files.SplitsOnDisk({None: both})
    else:
        X = array_files.open_array(path, stack)
        if not (need_labels or X.dtype.names or options.label):
            return _from_arrays(*array_files.SplitsOnDisk({None: (X, None)}).read(), options)
        if not X.dtype.names and (len(X.shape) != 2 or options.label is None):
            raise InputError(
                "it has no labels: name their file with --labels, or a column with --label"
            )
        return arrays.labelled(array_files.concatenate([X]), None, options, fingerprint=fingerprint)
    return _from_arrays(*parts.read(), options)


def _label_file(path: Path) -> array_files.ArrayOnDisk:
    """It is read at once, so that a fault in it is not blamed on the file of rows."""
    if not os.path.lexists(path):
        raise _LabelFileError(f"{path} does not exist: give --labels a .npy or IDX file")
    try:
        with _reporting(path), _seekable(path) as file, ExitStack() as stack:
            if formats.identify(file) is not FileFormat.ARRAY:
                raise InputError("--labels takes a .npy or IDX file: save them with numpy.save")
            return array_files.open_array(file, stack).in_memory()
    except InputError as error:
        raise _LabelFileError(str(error)) from None


def _archive(
    path: Path, kind: FileFormat, options: ReadingOptions, stack: ExitStack
) -> archives.Archive:
    if kind is FileFormat.NPZ:
        openers = array_files.npz_arrays(path, stack)
    elif kind is FileFormat.HDF5:
        openers = hdf5.arrays(path, stack)
    else:
        openers = safetensors.arrays(stack.enter_context(streams.open_bytes(path)))
    return archives.Archive(openers, options)


def _from_archive(
    archive: archives.Archive, options: ReadingOptions, need_labels: bool, stack: ExitStack
) -> Dataset:
    keys = archive.rows()
    rows = archive.open(keys)
    labels: archives.Parts | None
    if options.labels is None:
        labels = archive.labels(keys)
    elif len(rows) > 1 or options.label is not None:
        raise InputError("--labels is for one array of rows: name it with --array, and no --label")
    else:
        labels = dict.fromkeys(rows, _label_file(Path(options.labels).expanduser()))
    is_table = any(array.dtype.names for array in rows.values())
    in_columns = labels is None and (is_table or options.label is not None)
    if labels is None and need_labels and not in_columns:
        raise archive.incomplete()
    parts = {split: (array, labels[split] if labels else None) for split, array in rows.items()}
    y: Any
    X, y, splits = array_files.SplitsOnDisk(parts).read()
    if len(options.label_names) > 1 and not in_columns:  # an array for each tag
        y = {
            name: array_files.concatenate([*archive.beside(keys, name, "--label").values()])
            for name in options.label_names
        }
    if in_columns:
        data = _from_arrays(X, None, splits, options)
    else:  # --label and --id name arrays
        data = _from_arrays(X, y, splits, replace(options, label=None, id=None))
        data = data.with_row_names(_ids(archive, keys, options, len(X)))
    notices = (*archive.notices, *archive.left_out(keys), *data.notices)
    return replace(data, notices=notices, reading=options.record())


def _ids(archive: archives.Archive, keys: archives.Keys, options: ReadingOptions, rows: int) -> Any:
    if options.id is None:
        return None
    ids = array_files.concatenate([*archive.beside(keys, options.id, "--id").values()])
    if ids.shape not in ((rows,), (rows, 1)):
        raise InputError(f"--id: its shape is {ids.shape}, for {rows:,} rows: give one id a row")
    return ids.ravel()


def _from_arrays(X: Any, y: Any, splits: Mapping[str, range], options: ReadingOptions) -> Dataset:
    return arrays.labelled(X, y, options).with_splits(splits)
