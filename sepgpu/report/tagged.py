"""`--tag`: the user's table again, cell for cell, with a column that marks the separated rows."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sepgpu import files
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import formats, statistical
from sepgpu.data.readers.formats import FileFormat
from sepgpu.data.tables.table import SourceTable

if TYPE_CHECKING:
    from sepgpu.models.schema import Model
    from sepgpu.report.tagging.job import Job, Write

MARKS = ("separated", "nearly_separated")

# For each module of `tagging`, the suffixes that it writes.
_SUFFIXES = {
    "delimited": (".csv", ".tsv", ".tab", ".txt", ""),
    "records": (".jsonl", ".ndjson", ".json"),
    "columnar": (".parquet", ".pq", ".feather", ".arrow"),
    "workbook": (".xlsx",),
    "packages": (".dta", ".sav", ".zsav", ".xpt", ".xport"),
    "r": (".rds", ".rda", ".rdata"),
}
_READERS = {
    FileFormat.DELIMITED: "delimited",
    FileFormat.JSON_LINES: "records",
    FileFormat.JSON_ARRAY: "records",
    FileFormat.PARQUET: "columnar",
    FileFormat.WORKBOOK: "workbook",
    FileFormat.STATISTICAL: "packages",
}
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # of text
_IN_PLACE_OF = {
    ".por": "a .sav file, since the names in a .por file have at most 8 letters",
    ".sas7bdat": "an .xpt file, which SAS reads",
    **dict.fromkeys((".xls", ".xlsm", ".xlsb", ".ods"), "an .xlsx file"),
}
_ANY = "a .csv, .tsv, .parquet, .feather, .jsonl, .xlsx, .dta, .sav, .xpt or .rds file"


def require_known_format(path: Path) -> None:
    """Refuse, before any work, a name that promises a format which is not written."""
    suffix, module, compressor = _target(path)
    if not module:
        problem = f"--tag does not write {suffix}; name {_IN_PLACE_OF.get(suffix, _ANY)}"
    elif compressor and module not in ("delimited", "records"):
        problem = f"--tag compresses only text; name it {path.with_suffix('')}"
    elif module == "packages" and not find_spec("pyreadstat"):
        problem = "that needs pyreadstat: pip install 'sepgpu[stats]'"
    else:
        return
    raise files.WriteError(f"cannot write {path}: {problem}")


def _target(path: Path) -> tuple[str, str | None, str | None]:
    """The suffix that names the format, the module that writes it, and the one that compresses."""
    compressor = _COMPRESSORS.get(path.suffix.lower())
    suffix = (path.with_suffix("") if compressor else path).suffix.lower()
    module = next((name for name, own in _SUFFIXES.items() if suffix in own), None)
    return suffix, module, compressor


class Copy:
    """A table's every row and column, read while its source is open, to be written to `path`.

    Making this refuses a table that the format of `path` cannot hold.
    """

    def __init__(self, table: SourceTable, path: Path, options: ReadingOptions) -> None:
        from sepgpu.report.tagging.frame import CannotHoldError
        from sepgpu.report.tagging.job import Job

        assert table.path
        suffix, target, self._compressor = _target(path)
        self._path, self._job = path, Job(table, table.path, options, suffix, MARKS)
        try:
            self._write = _prepared(self._job, str(target))
        except CannotHoldError as error:
            raise files.WriteError(f"--tag cannot write {path}: {error}") from None

    def write(self, model: Model, notice: Callable[[str], None]) -> None:
        """Add `separated`, and `nearly_separated` if any row is so."""
        found = [model.separated_rows or [], *filter(None, [model.nearly_separated_rows])]
        every = np.arange(self._job.table.rows)
        marks = {name: np.isin(every, rows) for name, rows in zip(MARKS, found, strict=False)}
        content = self._write(marks)
        if self._compressor:
            content = import_module(self._compressor).compress(content)
        files.write(self._path, content)
        for text in self._job.notices():
            notice(text)


def _prepared(job: Job, target: str) -> Write:
    """Add to the source as it is stored, where the format allows. Otherwise convert each column."""
    source = _READERS[formats.identify(job.source)]
    if source == "packages" and statistical.kind_of(job.source) == "r":
        source = "r"
    reading: Any = import_module(f"sepgpu.report.tagging.{source}")
    writing: Any = import_module(f"sepgpu.report.tagging.{target}")
    if source == target and (write := reading.extender(job)):
        return write
    frame = reading.read(job)
    return writing.writer(frame.named(job.make_room(frame.names)), job)
