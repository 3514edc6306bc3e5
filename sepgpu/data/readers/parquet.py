"""Parquet files."""

from pathlib import Path

from pyarrow.parquet import ParquetFile

from sepgpu.data import limits
from sepgpu.data.tables import arrow
from sepgpu.data.tables.table import SourceTable
from sepgpu.errors import InputError


def read(path: Path) -> SourceTable:
    """Only the columns in use are read. An index that pandas stored without a name is left out."""
    with ParquetFile(path) as file:
        rows, every = file.metadata.num_rows, file.schema_arrow.names
        metadata = file.metadata
    names = [name for name in every if not name.startswith("__index_level_")]
    if len(set(names)) < len(names):
        raise InputError("two of its columns have the same name: rename one")
    limits.require_shape(rows, len(names), "it")
    reader = ParquetFile(path, metadata=metadata)
    return SourceTable(
        names, rows, lambda j, text: arrow.read(reader.read([names[j]])[names[j]], text)
    )
