"""The files of Stata, SPSS and SAS, through pyreadstat of the `stats` extra, and those of R."""

from __future__ import annotations

import mmap
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from sepgpu.data import limits
from sepgpu.data.readers import r_frames, r_objects, streams
from sepgpu.data.tables import columns, value_labels
from sepgpu.data.tables.columns import Column, NumberColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.tables.times import Clock
from sepgpu.errors import InputError

_R = "r"
# For each format, as pyreadstat's functions are named: how its files begin, and its suffixes.
_FORMATS = {
    "dta": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0", (".dta",)),
    "sav": (rb"\$FL[23]", (".sav", ".zsav")),
    "por": (rb"(?!)", (".por",)),
    "sas7bdat": (rb"\0{12}\xc2\xea\x81\x60", (".sas7bdat",)),
    "xport": (rb"HEADER RECORD\*{7}LIB", (".xpt", ".xport")),
    _R: (r_objects.MAGIC, (".rds", ".rda", ".rdata")),
}
# Only its display format tells a date or a time from a number. The first that fits counts.
_STATA_CLOCKS = {
    r"%-?t[cC]([Hh][Hh]|MM|mm)[HhMmSsAaPp:._]*$": Clock("ms"),
    r"%-?t[cC]": Clock("ms", "1960-01-01"),
    r"%-?t?d": Clock("D", "1960-01-01"),
}
_SPSS_CLOCKS = {
    r"[DM]?TIME[\d.]*$": Clock("s"),
    r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*$": Clock("s", "1582-10-14"),
}
_SAS_CLOCKS = {
    r"(TIME(AMPM)?|HHMM|MMSS|HOUR|TOD|(IS|[BE])8601T[MZ])[\d.]*$": Clock("s"),
    r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)"
    r"|(IS|[BE])8601D[NTZ])[\d.]*$": Clock("s", "1960-01-01"),
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON|JULIAN"
    r"|(IS|[BE])8601DA)[\d.]*$": Clock("D", "1960-01-01"),
}
_CLOCKS = {"dta": _STATA_CLOCKS, "sav": _SPSS_CLOCKS, "por": _SPSS_CLOCKS}


def identify(start: bytes, suffix: str) -> str | None:
    """Which of these formats a file has, going by its first bytes, or else by its suffix."""
    by_content = (name for name, (magic, _) in _FORMATS.items() if re.match(magic, start))
    by_suffix = (name for name, (_, suffixes) in _FORMATS.items() if suffix in suffixes)
    return next(by_content, None) or next(by_suffix, None)


def kind_of(path: Path) -> str:
    """Which of them a file has that is known to have one."""
    with streams.open_bytes(path) as file:
        return identify(file.read(64), Path(path.name.lower().removesuffix(".gz")).suffix) or ""


def clock_of(kind: str, shown: str) -> Clock | None:
    """What the numbers count, in a column whose display format is that of a date or a time."""
    clocks = _CLOCKS.get(kind, _SAS_CLOCKS)
    return next((clock for form, clock in clocks.items() if re.match(form, shown)), None)


def labels_of_values(path: Path, kind: str, header: Any) -> dict[str, dict[Any, str]]:
    """Each column's value labels. SAS keeps them in a file of their own."""
    catalog = path.with_suffix(".sas7bcat")
    if kind != "sas7bdat" or not catalog.is_file():
        return header.variable_value_labels
    formats = _library("pyreadstat").read_sas7bcat(catalog, output_format="dict")[1]
    return {
        name: formats.value_labels.get(label.rstrip("0123456789."), {})  # less its width
        for name, label in header.variable_to_label.items()
    }


def read(path: Path, sheet: str | None) -> SourceTable:
    """`sheet` names one of the data frames in R's `.rda`."""
    kind = kind_of(path)
    if kind == _R:
        return r_frames.read(path, sheet)
    if sheet is not None:
        raise InputError("--sheet applies only to a workbook or an .rda file: omit it")
    if streams.is_gzipped(path):
        raise InputError("it is compressed: unpack it first, with gunzip")
    if kind == "xport":
        _refuse_members(path)
    return _to_table(path, kind)


def _refuse_members(path: Path) -> None:
    """pyreadstat would take a second table's bytes for more rows of the first."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        header = b"HEADER RECORD*******MEMB"
        if content.find(header) != content.rfind(header):
            raise InputError("it holds several data sets: export one to a file of its own")


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise InputError(f"reading it needs {name}: pip install 'sepgpu[stats]'") from None


@contextmanager
def _parsing() -> Iterator[None]:
    """pyreadstat tells of a damaged file by errors of any type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (MemoryError, OSError, InputError):
        raise
    except Exception as error:
        raise ValueError(str(error) or type(error).__name__) from None


def _to_table(path: Path, kind: str) -> SourceTable:
    reader = partial(getattr(_library("pyreadstat"), f"read_{kind}"), path, output_format="dict")
    with _parsing():
        _, header = reader(metadataonly=True)
        cells = (header.number_rows or 0) * len(header.column_names)
        limits.require_memory(40 * cells, "the table")
        values, header = reader(disable_datetime_conversion=True)  # it wraps times at 24 hours
        labelled = labels_of_values(path, kind, header)
    names = list(values)
    rows = len(values[names[0]]) if names else 0
    limits.require_shape(rows, len(names), "it")

    def column(j: int, as_text: bool) -> Column:
        name = names[j]
        cells = [None if cell == "" or cell != cell else cell for cell in values[name]]
        clock = clock_of(kind, header.original_variable_types.get(name) or "")
        if clock and isinstance(counts := columns.from_objects(cells), NumberColumn):
            return clock.as_text(counts) if as_text else clock.read(counts)
        read = value_labels.column(cells, labelled.get(name, {}))
        single = header.readstat_variable_types[name] == "float"
        if single and isinstance(read, NumberColumn) and read.values.dtype.kind == "f":
            return replace(read, values=read.values.astype(np.float32))
        return read

    return SourceTable(names, rows, column)
