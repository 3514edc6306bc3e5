"""Parquet files."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile

from sepgpu.data import limits
from sepgpu.data.tables import arrow, design
from sepgpu.data.tables.table import SourceTable
from sepgpu.errors import InputError

_INDEX = "__index_level_"  # how pandas begins the name of an index that has none


def read(path: Path) -> SourceTable:
    """Only the columns in use are read. An index that pandas stored without a name is left out."""
    table = _table(path, index=False)
    if len(set(table.names)) < len(table.names):
        raise InputError("two of its columns have the same name: rename one")
    limits.require_shape(table.rows, len(table.names), "it")
    return table


def index(path: Path) -> NDArray[Any] | None:
    """That index, as the rows' names."""
    table = _table(path, index=True)
    return design.row_names(table, range(len(table.names))) if table.names else None


def _table(path: Path, index: bool) -> SourceTable:
    with ParquetFile(path) as file:
        rows, every = file.metadata.num_rows, file.schema_arrow.names
        metadata = file.metadata
    names = [name for name in every if name.startswith(_INDEX) == index]
    reader = ParquetFile(path, metadata=metadata)
    return SourceTable(
        names, rows, lambda j, text: arrow.read(reader.read([names[j]])[names[j]], text)
    )
