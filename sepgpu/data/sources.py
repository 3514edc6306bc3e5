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

from zlib_ng import zlib_ng

from sepgpu.data import arrays
from sepgpu.data.dataset import Dataset
from sepgpu.data.named import keras, mnist
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import array_files, formats, images, json_records, svmlight, text
from sepgpu.data.readers.formats import FileFormat
from sepgpu.data.tables import former
from sepgpu.data.tables.table import SourceTable
from sepgpu.errors import InputError

_DAMAGE: tuple[Any, ...] = (
    OSError, EOFError, ValueError, NotImplementedError, RuntimeError, SyntaxError, TokenError,
    struct.error, zipfile.BadZipFile, zlib.error, zlib_ng.error, KeyError,
)  # fmt: skip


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
            data = _from_arrays(*keras.read(str(source)), options)
        else:
            data = _read(stack.enter_context(_seekable(path)), options, need_labels, fingerprint)
    record = dict(data.reading)
    if options.labels is not None:
        record["labels"] = _beside(path, Path(options.labels).expanduser())
    if known := mnist.recognise(data):
        return replace(known, reading=record)
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
    if source == "mnist" and not (options.columns or options.drop or options.categorical):
        notice = f"{path} does not hold MNIST: its content differs."
        data = replace(data, notices=(*data.notices, notice))
    name = "./mnist" if name == "mnist" else name
    origin = path.absolute() if path.is_file() else None
    return replace(data, name=name, reading=record, origin=origin)


def default_data() -> Dataset:
    """MNIST or, where no copy can be had, a sample of it that says so."""
    try:
        return load("mnist")
    except mnist.UnavailableError as reason:
        return mnist.sample(reason)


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
    if options.sheet is not None and kind is not FileFormat.WORKBOOK:
        raise InputError("--sheet applies only to a workbook: omit it")
    if options.labels is not None and kind is not FileFormat.ARRAY:
        raise InputError("--labels applies only to a .npy or IDX file: omit it")
    if kind in (FileFormat.NPZ, FileFormat.ARRAY, FileFormat.IDX_FOLDER):
        with ExitStack() as stack:
            return _from_array_files(path, kind, options, need_labels, fingerprint, stack)
    if kind is FileFormat.IMAGE_FOLDER:
        X, y, notices = images.read(path, need_labels)
        data = arrays.labelled(X, y, options)
        return replace(data, notices=(*notices, *data.notices))
    if kind is FileFormat.SVMLIGHT:
        return svmlight.read(path, options)
    return former.to_dataset(_read_table(path, kind, options), options, None, fingerprint)


def _read_table(path: Path, kind: FileFormat, options: ReadingOptions) -> SourceTable:
    """A reader that brings a large library is imported only when it is needed."""
    if kind is FileFormat.WORKBOOK:
        from sepgpu.data.readers import spreadsheet

        return spreadsheet.read(path, options)
    if kind is FileFormat.PARQUET:
        from sepgpu.data.readers import parquet

        return parquet.read(path)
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
    if kind is FileFormat.NPZ:
        parts = array_files.open_npz(stack.enter_context(zipfile.ZipFile(path)), stack, need_labels)
    elif kind is FileFormat.IDX_FOLDER:
        parts = array_files.open_idx_folder(array_files.idx_files(path), stack)
    elif labels := named_labels or array_files.idx_labels(path):
        parts = array_files.SplitsOnDisk(
            {None: (array_files.open_array(path, stack), array_files.open_array(labels, stack))}
        )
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


def _from_arrays(X: Any, y: Any, splits: Mapping[str, range], options: ReadingOptions) -> Dataset:
    data = arrays.labelled(X, y, options)
    if splits and data.row_numbers is not None:
        raise InputError("--drop-missing would renumber its splits: save the rows as X and y")
    return replace(data, splits=splits)
