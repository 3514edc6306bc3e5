"""Hugging Face's data sets as Arrow tables. The library itself is never imported."""

from collections.abc import Mapping
from typing import Any

from sepgpu.data.dataset import split_ranges
from sepgpu.errors import InputError


def to_arrow(source: Any) -> tuple[Any, dict[str, range]]:
    """A `Dataset`, or a `DatasetDict` with its splits one after another, and those splits."""
    import pyarrow as pa

    if not isinstance(source, Mapping):
        return _table(source), {}
    tables = {str(name): _table(part) for name, part in source.items()}
    try:
        whole = pa.concat_tables(tables.values())
    except pa.ArrowInvalid:
        raise InputError("its splits differ in their columns: give one of them") from None
    return whole, split_ranges({name: len(table) for name, table in tables.items()})


def _table(dataset: Any) -> Any:
    """The rows as they are selected and ordered, with class labels by their names."""
    import pyarrow as pa
    from pyarrow import compute

    if not hasattr(dataset, "num_rows"):
        raise InputError(
            "a streamed data set is not held in memory: use Dataset.from_list(list(stream))"
        )
    table = dataset.with_format("arrow")[:]
    for j, name in enumerate(table.column_names):
        if names := getattr(dataset.features[name], "names", None):
            codes = table[j].combine_chunks()
            known = compute.if_else(compute.less(codes, 0), None, codes)  # -1 is no label
            table = table.set_column(j, name, pa.DictionaryArray.from_arrays(known, names))
    return table
