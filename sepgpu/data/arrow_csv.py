"""The rows of a large delimited file, parsed by Arrow."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sepgpu.data import arrow, numbers, stored
from sepgpu.data.columns import Numbers, Text

_IRREGULAR = re.compile(r'[\r\n]|^ +"')  # Arrow takes a quote after a space for part of the value


@dataclass(frozen=True)
class ArrowCsv:
    """`width` columns that start after `skip` lines. `mark` is the decimal mark, if it is known."""

    path: Path
    encoding: str
    delimiter: str
    skip: int
    width: int
    mark: str | None
    gaps: tuple[str, ...] = ("", "NA", "N/A", "NaN", "nan", "NULL", "null", "?")  # among numbers

    def read(self, words: Collection[int]) -> list[Numbers | Text] | None:
        """Every column, with `words` as text. `None` if the rows or their quotes are irregular."""
        try:
            read = self._parse(words, only=False)
            if again := [j for j, column in enumerate(read) if column is None]:
                for j, column in zip(again, self._parse(again, only=True), strict=True):
                    read[j] = column
        except pa.ArrowInvalid:
            return None
        whole = [column for column in read if column is not None]
        return whole if len(whole) == self.width else None

    def _parse(self, words: Collection[int], only: bool) -> list[Numbers | Text | None]:
        text = [str(j) for j in words]
        reading = csv.ReadOptions(
            column_names=[str(j) for j in range(self.width)],
            skip_rows=self.skip,
            encoding="utf8" if self.encoding in ("ascii", "utf_8") else self.encoding,
            block_size=min(max(1 << 20, 8000 * self.width), 1 << 30),
        )
        parsing = csv.ParseOptions(delimiter=self.delimiter)
        converting = csv.ConvertOptions(
            column_types=dict.fromkeys(text, pa.string()),
            include_columns=text if only else [],
            null_values=list(self.gaps),
            decimal_point=self.mark or ".",
        )
        compression = "gzip" if stored.is_gzipped(self.path) else None
        with pa.input_stream(self.path, compression) as stream:
            arrays = csv.read_csv(stream, reading, parsing, converting).columns[::-1]
        return [self._convert(arrays.pop()) for _ in range(len(arrays))]  # freeing each in turn

    def _convert(self, array: Any) -> Numbers | Text | None:
        """`None` where the type that Arrow inferred may have lost something."""
        if array.type not in (pa.string(), pa.int64(), pa.float64()):
            return None
        column = arrow.read(array, as_text=True)
        if isinstance(column, Text):
            if any(map(_IRREGULAR.search, column.levels)):
                return None
            return column.renamed([level.strip() or None for level in column.levels])
        if array.type == pa.int64():
            return column
        # Past 2**53 an integer may have been rounded, and an infinity may stand for a long one.
        values = column.values
        largest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
        return column if self.mark and largest < numbers.LARGEST_EXACT_FLOAT else None
