"""Parquet files, and folders of them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from sepgpu.data import labels, limits
from sepgpu.data.dataset import split_ranges
from sepgpu.data.readers import parquet_folders
from sepgpu.data.tables import arrow_tables
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError


def read(path: Path) -> SourceTable:
    """Of a single file, only the columns in use are read."""
    if path.is_dir():
        whole, sizes = _folder(path)
        table = arrow_tables.to_table(whole.schema, len(whole), whole.column)
        if len(sizes) > 1 and "" in sizes:
            pooled = (
                f"Only some files are named for a split ({listing(list(filter(None, sizes)))}), "
                "so all are read as one table. To keep the splits, move or rename the others."
            )
            table = replace(table, notices=[*table.notices, pooled])
        elif len(sizes) > 1:
            table = replace(table, splits=split_ranges(sizes))
    else:
        file = _open(path)
        names = file.schema_arrow.names
        table = arrow_tables.to_table(
            file.schema_arrow, file.metadata.num_rows, lambda j: file.read([names[j]])[names[j]]
        )
    limits.require_shape(table.rows, len(table.names), "it")
    return table


def to_arrow(path: Path) -> Any:
    """A whole file or folder, with every column as it is stored."""
    return _folder(path)[0] if path.is_dir() else _open(path).read()


def _open(path: Path) -> Any:
    try:
        file = ParquetFile(path, coerce_int96_timestamp_unit="us")  # Spark's dates pass 2262
    except pa.ArrowNotImplementedError as error:
        raise InputError(
            f"Arrow cannot read a column's type ({error}): save it as another"
        ) from None
    names = file.schema_arrow.names
    if len(set(names)) < len(names):
        raise InputError("two of its columns have the same name: rename one")
    return file


def _folder(folder: Path) -> tuple[Any, dict[str, int]]:
    """The parts as one table, and the splits' sizes. Parts of no split count under no name."""
    if any((folder / log).exists() for log in ("_delta_log", ".hoodie")) or any(
        folder.glob("metadata/*.metadata.json")
    ):
        raise InputError(
            "it is a Delta, Hudi or Iceberg table, whose files may hold deleted rows: "
            "export it as plain Parquet"
        )
    tables, rows = {}, 0
    for part in parquet_folders.parts(folder):
        try:
            with _open(folder / part) as file:
                about = file.metadata
                limits.require_shape(max(rows := rows + about.num_rows, 1), about.num_columns, "it")
                groups = map(about.row_group, range(about.num_row_groups))
                values = sum(g.column(j).num_values for g in groups for j in range(g.num_columns))
                limits.require_memory(8 * values, "it")
                tables[part] = file.read()
        except pa.ArrowInvalid as error:
            raise ValueError(f"{part}: {error}") from None
    whole = arrow_tables.concatenate({part.as_posix(): table for part, table in tables.items()})
    keys = {part: parquet_folders.partitions(part) for part in tables}
    part_of_row = np.repeat(np.arange(len(tables)), [len(table) for table in tables.values()])
    for key in dict.fromkeys(key for found in keys.values() for key in found):
        if lacking := next((part for part in tables if key not in keys[part]), None):
            raise InputError(f"{lacking} lies in no folder for {quote(key)}: move or remove it")
        if key not in whole.column_names:
            values = _typed([found[key] for found in keys.values()])
            whole = whole.append_column(key, values.take(part_of_row))
    sizes = Counter[str]()
    for part, table in tables.items():
        sizes[parquet_folders.split(part)] += len(table)
    return whole, sizes


def _typed(values: Sequence[str | None]) -> Any:
    """The values in folders' names: numbers or truth values if they all are, or else text."""
    text, present = pa.array(values, pa.string()), set(values) - {None}
    if not any(labels.PADDED.match(value or "") for value in present):
        whole = all((value or "").lstrip("-").isdigit() for value in present)
        for kind in (pa.int64(),) if whole else (pa.float64(), pa.bool_()):
            with suppress(pa.ArrowInvalid):
                typed = text.cast(kind)
                if len(typed.drop_null().unique()) == len(present):  # 1.1 and 1.10 stay apart
                    return typed
    return text
