"""Arrow tables, with what pandas and Hugging Face say of their columns in the schema."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sepgpu.data import pixels
from sepgpu.data.tables import arrow
from sepgpu.data.tables.columns import CellError, Column, ListColumn, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import quote
from sepgpu.errors import InputError


def to_table(schema: Any, rows: int, fetch: Callable[[int], Any]) -> SourceTable:
    """`fetch(j)` gives a column's array."""
    names, classes, features = schema.names, class_names(schema), _features(schema)

    def column(j: int, as_text: bool) -> Column:
        if features.get(names[j], {}).get("_type") == "Image":
            return _images(fetch(j), names[j])
        read = arrow.read(fetch(j), as_text, schema.field(j).metadata)
        return _named(read, classes[names[j]]) if names[j] in classes else read

    table = SourceTable(names, rows, column).without_index()
    index = _described(schema, b"pandas").get("index_columns", ())
    notices = [
        f"Column {quote(name)} was the index in pandas; if it names the rows, give it to --id."
        for name in table.names
        if name in index
    ]
    return replace(table, notices=notices)


def concatenate(parts: Mapping[str, Any]) -> Any:
    """Named tables one after another. A column's types may differ where no value changes."""
    (first, model), *others = parts.items()
    for name, part in others:
        if odd := set(part.column_names) ^ set(model.column_names):
            problem = f"only one of {first} and {name} has the column {quote(min(odd))}"
            raise InputError(f"{problem}: give one of them")
        if class_names(part.schema) != class_names(model.schema):
            raise InputError(f"{first} and {name} name their classes differently: give one of them")
    try:
        return pa.concat_tables(parts.values(), promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"its parts differ in a column's type ({error}): give one") from None


def class_names(schema: Any) -> dict[str, list[str]]:
    """For each column that is Hugging Face's `ClassLabel`, or a list of them, the names."""
    items = {name: kind.get("feature", kind) for name, kind in _features(schema).items()}
    return {
        name: list(map(str, item["names"]))
        for name, item in items.items()
        if isinstance(item, dict) and item.get("_type") == "ClassLabel" and item.get("names")
    }


def _features(schema: Any) -> dict[str, Any]:
    """Hugging Face's description of each column. Before its release 4, `[item]` was a list."""
    with suppress(AttributeError, KeyError, IndexError, TypeError):
        return {
            name: {"feature": kind[0]} if isinstance(kind, list) else {**kind}
            for name, kind in _described(schema, b"huggingface")["info"]["features"].items()
        }
    return {}


def _described(schema: Any, library: bytes) -> dict[str, Any]:
    with suppress(KeyError, TypeError, ValueError):
        return dict(json.loads(schema.metadata[library]))
    return {}


def _images(array: Any, name: str) -> ListColumn:
    """Each image's pixels, row by row. A path in place of an image is not followed."""
    files = {}
    missing = np.zeros(len(array), bool)
    for row, cell in enumerate(array.to_pylist()):
        if cell is None:
            missing[row] = True
        elif isinstance(cell, dict) and cell.get("bytes"):
            files[f"row {row} of {quote(name)}"] = cell["bytes"]
        else:
            raise CellError(row, "is only an image's path: give the folder of images, or --drop it")
    values = pixels.decode(files).ravel() if files else np.zeros(0)
    lengths = np.where(missing, 0, len(values) // max(len(files), 1))
    return ListColumn(NumberColumn(values, ~np.isfinite(values)), lengths, missing)


def _named(column: Column, names: list[str]) -> Column:
    """Class numbers by their names. Hugging Face gives -1 to a row that has no label."""
    if isinstance(column, ListColumn):
        items = column.items
        return ListColumn.of(lambda: _named(items, names), column.lengths, column.missing)
    if not isinstance(column, NumberColumn) or column.values.dtype.kind not in "iu":
        return column  # it has been converted since the schema was written
    codes = np.where(column.missing, -1, column.values.astype(np.intp))
    if (unknown := (codes < -1) | (codes >= len(names))).any():
        row = int(unknown.argmax())
        raise CellError(
            row, f"is {codes[row]}, but only {len(names)} classes have names: correct it"
        )
    numbers: list[float] = list(range(len(names)))
    return TextColumn(codes, names, declared=True, numbers=numbers).renamed(list(names))
