"""`--tag`: the user's table again, with a column that marks the separated rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sepgpu import files
from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables import cells
from sepgpu.data.tables.columns import Column, ListColumn, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.errors import InputError

if TYPE_CHECKING:
    from sepgpu.models.schema import Model

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
_FORMULA = re.compile(r"\s*[-=+@].*[(!|]|\s*=.", re.DOTALL)  # what a spreadsheet would run


def require_known_format(path: Path) -> None:
    """Refuse, before any work, a name that promises a format which is not written."""
    if path.suffix.lower() not in (*_DELIMITERS, ".parquet"):
        raise InputError(f"--tag cannot write {path.suffix}: name a .csv, .tsv or .parquet file")


class Copy:
    """A table's every row and column, read while its source is open, to be written to `path`."""

    def __init__(self, table: SourceTable, path: Path, options: ReadingOptions) -> None:
        self._path, self._rows, self._names = path, table.rows, list(table.names)
        self._typed = path.suffix.lower() == ".parquet"
        self._columns = [self._read(table, j) for j in range(len(table.names))]

    def _read(self, table: SourceTable, j: int) -> Column:
        """Text keeps each cell's spelling. In Parquet, numbers that were written are numbers."""
        column = table.read(j, as_text=True)
        if self._typed and table.written and isinstance(column, TextColumn):
            present = [level for level in column.levels if not cells.is_gap(level)]
            if present and all(cells.is_plain(level, ".") for level in present):
                return cells.interpret(column, cells.Notation("."))
        return column

    def write(self, model: Model, notice: Callable[[str], None]) -> None:
        """Add `separated`, and `nearly_separated` if any row is so."""
        marks = {"separated": model.separated_rows or []}
        if model.nearly_separated_rows:
            marks["nearly_separated"] = model.nearly_separated_rows
        names, columns = list(self._names), list(self._columns)
        for name, rows in marks.items():
            while name in names:
                former = f"{name}_before"
                while former in names:
                    former += "_"
                names[names.index(name)] = former
                notice(f"The table's own column {name} is written as {former}.")
            marked = np.zeros(self._rows, bool)
            marked[rows] = True
            names.append(name)
            columns.append(NumberColumn(marked, np.zeros(self._rows, bool)))
        if self._typed:
            files.write(self._path, _as_parquet(names, columns))
        else:
            files.write(self._path, self._as_text(names, columns, notice))

    def _as_text(
        self, names: Sequence[str], columns: Sequence[Column], notice: Callable[[str], None]
    ) -> bytes:
        quoted = []

        def inert(text: str) -> str:
            if not _FORMULA.match(text):
                return text
            quoted.append(text)
            return "'" + text

        def written(column: Column) -> list[Any]:
            if isinstance(column, TextColumn):
                column = TextColumn(column.codes, list(map(inert, column.levels)))
            return _values(column)

        out = io.StringIO()
        delimiter = _DELIMITERS[self._path.suffix.lower()]
        writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
        writer.writerow(map(inert, names))
        writer.writerows(zip(*map(written, columns), strict=True))
        if quoted:
            notice("Text that a spreadsheet would run is written with an apostrophe in front.")
        return out.getvalue().encode(errors="backslashreplace")


def _values(column: Column) -> list[Any]:
    """Python's own values, with None for a gap."""
    if isinstance(column, TextColumn):
        return np.array([*column.levels, None], object)[column.codes].tolist()
    if isinstance(column, ListColumn):
        items, ends = _values(column.items), np.cumsum(column.lengths).tolist()
        values = [items[end - size : end] for end, size in zip(ends, column.lengths, strict=True)]
    else:
        values = column.values.tolist()
    return [None if gap else v for v, gap in zip(values, column.missing.tolist(), strict=True)]


def _as_parquet(names: Sequence[str], columns: Sequence[Column]) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    def array(column: Column) -> Any:
        if isinstance(column, TextColumn) and column.declared:
            codes = pa.array(column.codes, pa.int32(), column.missing)
            levels = pa.array(column.levels, pa.string())
            return pa.DictionaryArray.from_arrays(codes, levels, ordered=column.ordered)
        if not isinstance(column, NumberColumn):
            return pa.array(_values(column))
        if column.values.dtype == object:  # integers beyond 64 bits
            return pa.array(_values(column.as_text()))
        return pa.array(column.values, mask=column.missing)

    out = io.BytesIO()
    parquet.write_table(pa.table(list(map(array, columns)), names=list(names)), out)
    return out.getvalue()
