"""The files of Stata, SPSS, SAS and R, through the libraries of the `stats` extra."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from sepgpu.data import labels, limits
from sepgpu.data.readers import streams
from sepgpu.data.tables import columns, frames
from sepgpu.data.tables.columns import Column, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import listing
from sepgpu.errors import InputError

_R = "r"
# For each format, as pyreadstat's functions are named: how its files begin, and its suffixes.
_FORMATS = {
    "dta": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0", (".dta",)),
    "sav": (rb"\$FL[23]", (".sav", ".zsav")),
    "por": (rb"(?!)", (".por",)),
    "sas7bdat": (rb"\0{12}\xc2\xea\x81\x60", (".sas7bdat",)),
    "xport": (rb"HEADER RECORD\*{7}LIB", (".xpt", ".xport")),
    _R: (rb"(RD[XAB][23]\n)?X\n\0\0\0[\x02\x03]", (".rds", ".rda", ".rdata")),
}


def identify(start: bytes, suffix: str) -> str | None:
    """Which of these formats a file has, going by its first bytes, or else by its suffix."""
    by_content = (name for name, (magic, _) in _FORMATS.items() if re.match(magic, start))
    by_suffix = (name for name, (_, suffixes) in _FORMATS.items() if suffix in suffixes)
    return next(by_content, None) or next(by_suffix, None)


def read(path: Path, sheet: str | None) -> SourceTable:
    """`sheet` names one of the data frames in R's `.rda`."""
    with streams.open_bytes(path) as file:
        kind = identify(file.read(64), Path(path.name.lower().removesuffix(".gz")).suffix)
    if kind == _R:
        return _from_r(path, sheet)
    if sheet is not None:
        raise InputError("--sheet applies only to a workbook or an .rda file: omit it")
    if streams.is_gzipped(path):
        raise InputError("it is compressed: unpack it first, with gunzip")
    reader = getattr(_library("pyreadstat"), f"read_{kind}")
    catalog = path.with_suffix(".sas7bcat")
    if kind == "sas7bdat" and catalog.is_file():  # SAS keeps value labels in a file of their own
        return _through_readstat(partial(reader, path), catalog)
    return _through_readstat(partial(reader, path))


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise InputError(f"reading it needs {name}: pip install 'sepgpu[stats]'") from None


@contextmanager
def _parsing() -> Iterator[None]:
    """These libraries tell of a damaged file by errors of any type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (MemoryError, OSError, InputError):
        raise
    except Exception as error:
        raise ValueError(str(error) or type(error).__name__) from None


def _through_readstat(reader: Callable[..., Any], catalog: Path | None = None) -> SourceTable:
    with _parsing():
        _, header = reader(metadataonly=True, output_format="dict")
        cells = (header.number_rows or 0) * len(header.column_names)
        limits.require_memory(40 * cells, "the table")
        values, header = reader(output_format="dict")
        labelled = header.variable_value_labels
        if catalog:
            formats = _library("pyreadstat").read_sas7bcat(catalog, output_format="dict")[1]
            used = header.variable_to_label.items()
            labelled = {name: formats.value_labels.get(label, {}) for name, label in used}
    names = list(values)
    rows = len(values[names[0]]) if names else 0
    limits.require_shape(rows, len(names), "it")

    def column(j: int, as_text: bool) -> Column:
        cells = [None if cell == "" or cell != cell else cell for cell in values[names[j]]]
        if isinstance(next((cell for cell in cells if cell is not None), None), date | time):
            return frames.to_table(import_module("pyarrow").array(cells)).read(0, as_text)
        return _column(cells, labelled.get(names[j], {}))

    return SourceTable(names, rows, column)


def _column(cells: list[Any], value_labels: Mapping[Any, str]) -> Column:
    """A column whose every value has a label is a category, in the order of its values.

    One with fewer labels, such as a scale with named ends, keeps its numbers.
    """
    distinct = sorted(set(cells) - {None})
    if distinct and all(value in value_labels for value in distinct):
        names = [str(value_labels[value]) for value in distinct]
        if len(set(names)) < len(names):
            names = [
                f"{name} ({labels.as_text(v)})" for name, v in zip(names, distinct, strict=True)
            ]
        code = {value: k for k, value in enumerate(distinct)}
        codes = np.array([code.get(cell, -1) for cell in cells], np.intp)
        numbers = None if isinstance(distinct[0], str) else distinct
        return TextColumn(codes, names, declared=True, ordered=True, numbers=numbers)
    column = columns.from_objects(cells)
    if isinstance(column, NumberColumn) and (named := set(distinct) & value_labels.keys()):
        some = listing([f"{value:g} is {value_labels[value]}" for value in sorted(named)], 3)
        return replace(column, note=f"is read as numbers, since only some have labels: {some}")
    return column


def _from_r(path: Path, wanted: str | None) -> SourceTable:
    """The file is only parsed: nothing in it is run."""
    rdata = _library("rdata")
    with _parsing():
        parsed = rdata.parser.parse_data(path.read_bytes(), extension=path.suffix.lower())
        content = rdata.conversion.convert(parsed, _constructors(rdata), default_encoding="utf-8")
    objects = content if isinstance(content, dict) else {"": content}
    found = {str(name): value for name, value in objects.items() if hasattr(value, "iloc")}
    if not found:
        raise InputError("it holds no data frame: save one, with saveRDS(as.data.frame(x), file)")
    if wanted not in found and (wanted is not None or len(found) > 1):
        raise InputError(f"it holds the data frames {listing(list(found))}: name one with --sheet")
    frame = found[wanted] if wanted else next(iter(found.values()))
    named = frame.index.dtype.kind not in "iu"
    if named:
        frame = frame.rename_axis("").reset_index()
    limits.require_shape(len(frame), len(frame.columns), "it")
    return replace(frames.to_table(frame), unnamed=int(named))


def _constructors(rdata: Any) -> dict[str, Any]:
    """rdata's own, and one for the labelled columns that haven makes."""

    def labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
        known: Any = attributes.get("labels")
        if not hasattr(known, "coords"):
            return values
        names = dict(zip(known.values.tolist(), known[known.dims[0]].values.tolist(), strict=True))
        column = _column([None if v != v else v for v in values.tolist()], names)
        if not isinstance(column, TextColumn) or not column.declared:
            return values
        pandas = import_module("pandas")
        return pandas.Categorical.from_codes(column.codes, column.levels, ordered=True)

    return {**rdata.conversion.DEFAULT_CLASS_MAP, "haven_labelled": labelled}
