"""The columns of delimited text whose rows all have one width, parsed by Arrow."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sepgpu.data import numbers
from sepgpu.data.readers import streams
from sepgpu.data.readers.text import TextFile
from sepgpu.data.tables import arrow
from sepgpu.data.tables.columns import NumberColumn, TextColumn

_TEXT = pa.dictionary(pa.int32(), pa.string())
_DOUBTFUL_QUOTE = re.compile(r'[\r\n]|^ +"')


class UnevenRowsError(Exception):
    """The rows must be evened out before Arrow can make columns of them."""


@dataclass(frozen=True)
class ColumnParser:
    """`width` columns: those of `evened` if it is given, or else of the file after `skip` lines.

    `mark` is the decimal mark, if it is known.
    """

    file: TextFile
    delimiter: str
    skip: int
    width: int
    mark: str | None
    evened: bytearray | None = None
    gaps: tuple[str, ...] = ("", "NA", "N/A", "NaN", "nan", "NULL", "null", "?")  # among numbers

    def read(self, as_text: Collection[int]) -> list[NumberColumn | TextColumn]:
        """Every column: as numbers where Arrow reads them faithfully, and otherwise as text."""
        arrays = self._parse(as_text, only=False)
        columns: dict[int, NumberColumn | TextColumn] = {}
        for j in range(self.width):
            array, arrays[j] = arrays[j], None  # frees each in turn
            if array.type == _TEXT:
                columns[j] = self._text(array)
            elif column := self._numbers(array):
                columns[j] = column
        if again := [j for j in range(self.width) if j not in columns]:
            columns.update(zip(again, self.read_text(again), strict=True))
        return [columns[j] for j in range(self.width)]

    def read_text(self, chosen: Collection[int]) -> list[TextColumn]:
        return [self._text(array) for array in self._parse(chosen, only=True)]

    def _parse(self, as_text: Collection[int], only: bool) -> list[Any]:
        text_names = [str(j) for j in as_text]
        reading = csv.ReadOptions(column_names=[str(j) for j in range(self.width)])
        if self.evened is None:
            stream = self._stream()
            reading.skip_rows = self.skip
            reading.block_size = min(max(1 << 20, 8000 * self.width), 1 << 30)
            if self.file.encoding not in ("ascii", "utf_8"):
                reading.encoding = self.file.encoding
        else:
            stream = pa.BufferReader(self.evened)
            reading.block_size = min(len(self.evened) + 1, 1 << 28)  # longer than any row
            reading.use_threads = False
        parsing = csv.ParseOptions(
            delimiter=self.delimiter, newlines_in_values=self.evened is not None
        )
        converting = csv.ConvertOptions(
            column_types=dict.fromkeys(text_names, _TEXT),
            include_columns=text_names if only else [],
            null_values=list(self.gaps),
            decimal_point=self.mark or ".",
        )
        with stream:
            try:
                return csv.read_csv(stream, reading, parsing, converting).columns
            except pa.ArrowInvalid:
                if self.evened is None:
                    raise UnevenRowsError from None
                raise

    def _stream(self) -> Any:
        if self.file.inflated is not None:
            return pa.BufferReader(self.file.inflated)
        compression = "gzip" if streams.is_gzipped(self.file.path) else None
        return pa.input_stream(self.file.path, compression)

    def _text(self, array: Any) -> TextColumn:
        column = arrow.read(array, as_text=True).as_text()
        if self.evened is None and any(map(_DOUBTFUL_QUOTE.search, column.levels)):
            raise UnevenRowsError
        stripped = [level.strip() or None for level in column.levels]
        return TextColumn(column.codes, column.levels).renamed(stripped)

    def _numbers(self, array: Any) -> NumberColumn | None:
        """`None` where the type that Arrow inferred may have lost something."""
        if array.type == pa.int64():
            return None if self.file.has_hexadecimals else arrow.numbers(array)
        if array.type != pa.float64() or not self.mark:
            return None
        column = arrow.numbers(array)
        if self.file.has_tiny_numbers and not column.values.all():
            return None  # a 0 may stand for one
        # Past 2**53 an integer may have been rounded, and an infinity may stand for a long one.
        largest = max(np.fmax.reduce(column.values), -np.fmin.reduce(column.values))
        return column if largest < numbers.LARGEST_EXACT_FLOAT else None
