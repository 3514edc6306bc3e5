"""Hugging Face's data sets as Arrow tables. The library itself is never imported."""

import json
from collections.abc import Mapping
from typing import Any

from sepgpu.data.dataset import split_ranges
from sepgpu.errors import InputError


def to_arrow(source: Any) -> tuple[Any, dict[str, range]]:
    """A `Dataset`, or a `DatasetDict` with its splits one after another, and those splits."""
    from sepgpu.data.tables import arrow_tables

    if not isinstance(source, Mapping):
        return _table(source), {}
    tables = {str(name): _table(part) for name, part in source.items()}
    sizes = {name: len(table) for name, table in tables.items()}
    return arrow_tables.concatenate(tables), split_ranges(sizes)


def _table(dataset: Any) -> Any:
    """The rows as they are selected and ordered, described as in its Parquet files."""
    if not hasattr(dataset, "num_rows"):
        raise InputError(
            "a streamed data set is not held in memory: use Dataset.from_list(list(stream))"
        )
    described = json.dumps({"info": {"features": dataset.features.to_dict()}})
    return dataset.with_format("arrow")[:].replace_schema_metadata({"huggingface": described})
