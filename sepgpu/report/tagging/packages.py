"""The files of Stata, SPSS and SAS, through pyreadstat. `package_rules.py` fits columns to them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from sepgpu.data.readers import statistical
from sepgpu.data.tables.columns import TICKS
from sepgpu.report.tagging import stata
from sepgpu.report.tagging.arrays import from_seconds, is_text
from sepgpu.report.tagging.frame import CannotHoldError, Frame, Variable, coded_cells
from sepgpu.report.tagging.job import Job, Marks, Write
from sepgpu.report.tagging.package_rules import SAS, SPSS, STATA, Package

_BY_KIND = {"dta": STATA, "sav": SPSS, "por": SPSS, "xport": SAS, "sas7bdat": SAS}
_BY_SUFFIX = {".dta": STATA, ".sav": SPSS, ".zsav": SPSS, ".xpt": SAS, ".xport": SAS}
_TYPES = {
    "int8": pa.int8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
}


def extender(job: Job) -> Write | None:
    native = job.suffix == ".dta" and statistical.kind_of(job.source) == "dta"
    return stata.extender(job) if native else None


def read(job: Job) -> Frame:
    """For a target of the same package, dates stay the numbers that it stores."""
    kind = statistical.kind_of(job.source)
    variables, header = _read(job.source, kind)
    if _BY_KIND[kind] is _BY_SUFFIX.get(job.suffix):
        return Frame(variables, header)
    for variable in variables:
        if re.match("%-?t[wmqh]", variable.display):
            job.note(
                "Stata's weeks, months and quarters are counts from 1960 in {}.", variable.name
            )
    return Frame([replace(_dated(variable, kind), display="") for variable in variables])


def _read(path: Path, kind: str) -> tuple[list[Variable], Any]:
    asked = {"user_missing": True} if kind in ("dta", "sav", "sas7bdat") else {}
    with warnings.catch_warnings(action="ignore"):
        reader = getattr(import_module("pyreadstat"), f"read_{kind}")
        values, header = reader(
            path, output_format="dict", disable_datetime_conversion=True, **asked
        )
    labelled, variables = statistical.labels_of_values(path, kind, header), []
    first_bytes = _xport_starts(path.read_bytes(), header) if kind == "xport" else None
    for j, (name, cells) in enumerate(values.items()):
        stored, codes = _TYPES[header.readstat_variable_types[name]], {}
        if first_bytes is not None and not is_text(stored):  # pyreadstat takes .A for a plain gap
            gaps = (row for row, cell in enumerate(cells) if cell is None or cell != cell)
            letters = {row: chr(first_bytes[row, j]).lower() for row in gaps}
            codes = {row: letter for row, letter in letters.items() if letter != "."}
        elif not is_text(stored):
            codes = {row: cell.lower() for row, cell in enumerate(cells) if isinstance(cell, str)}
        cells = [None if row in codes or c == "" or c != c else c for row, c in enumerate(cells)]
        value_labels = {
            code.lower() if isinstance(code, str) and not is_text(stored) else code: label
            for code, label in labelled.get(name, {}).items()
        }
        variable = Variable(
            name,
            pa.array(cells, stored),
            label=header.column_names_to_labels.get(name) or "",
            value_labels=value_labels,
            missing_codes=codes,
            missing_ranges=[(r["lo"], r["hi"]) for r in header.missing_ranges.get(name, ())],
            display=header.original_variable_types.get(name) or "",
        )
        variables.append(variable)
    return variables, header


def _xport_places(content: bytes, header: Any) -> Any:
    """Where each cell begins in a transport file, (rows, columns). A gap's code stands there."""
    start = content.index(b"HEADER RECORD*******OBS") + 80
    ends = np.cumsum([0, *header.variable_storage_width.values()])
    return start + np.arange((len(content) - start) // ends[-1])[:, None] * ends[-1] + ends[:-1]


def _xport_starts(content: bytes, header: Any) -> Any:
    return np.frombuffer(content, np.uint8)[_xport_places(content, header)]


def _dated(variable: Variable, kind: str) -> Variable:
    clock = statistical.clock_of(kind, variable.display)
    if not clock or is_text(variable.values.type) or variable.missing_ranges:
        return variable
    numbers = variable.values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    seconds = numbers / 1000 if clock.unit == "ms" else numbers * (TICKS[clock.unit] // 10**9)
    if clock.origin:
        origin = (date(1970, 1, 1) - date.fromisoformat(clock.origin)).days * 86_400
        timed = re.search("TIME|HMS|DT|%-?t[cC]", variable.display)
        values = from_seconds(seconds, "moment" if timed else "date", origin)
    else:
        values = from_seconds(seconds, "duration")
    return variable if values is None else replace(variable, values=values, value_labels={})


def writer(frame: Frame, job: Job) -> Write:
    """The table is written and read back at once, since the library cuts short what is too long."""
    package = _BY_SUFFIX[job.suffix]
    names = job.distinct(frame.names, package.legal_name, package.fold)
    variables = [
        replace(package.fitted(v, job), name=name, label=package.label(v, name, job))
        for v, name in zip(frame.variables, names, strict=True)
    ]
    if len(variables) + len(job.marks) > package.most_columns:
        raise CannotHoldError(
            f"{package.name} has at most {package.most_columns:,} columns; name a .parquet file"
        )

    def write(marks: Marks, check: bool = False) -> bytes:
        shown = package.flag_display
        added = [Variable(n, pa.array(m, pa.bool_()), display=shown) for n, m in marks.items()]
        with TemporaryDirectory() as folder:
            path = Path(folder, "tagged")
            _write([*variables, *added], path, package, frame.extras, job)
            if check:
                _compare(variables, _read(path, package.kind)[0], package, job)
            return path.read_bytes()

    job.rehearsed(lambda marks: write(marks, check=True))
    return write


def _write(variables: Sequence[Variable], path: Path, package: Package, own: Any, job: Job) -> None:
    """`own` is the header of a source of the same package."""
    pandas, pyreadstat = import_module("pandas"), import_module("pyreadstat")

    def by_name(attribute: str) -> dict[str, Any]:
        return {v.name: getattr(v, attribute) for v in variables if getattr(v, attribute)}

    about: dict[str, Any] = {
        "column_labels": by_name("label"),
        "variable_format": by_name("display"),
        "file_label": (own and own.file_label) or "",
    }
    if package is STATA:
        letters = {v.name: _letters(v) for v in variables if not is_text(v.values.type)}
        about["missing_user_values"] = {name: found for name, found in letters.items() if found}
        about |= {"variable_value_labels": by_name("value_labels"), "version": 14}
    elif package is SPSS:
        about["missing_ranges"] = {
            name: [{"lo": low, "hi": high} for low, high in ranges]
            for name, ranges in by_name("missing_ranges").items()
        }
        about["variable_value_labels"] = by_name("value_labels")
        about["compress" if job.suffix == ".zsav" else "row_compress"] = True
        if own:
            about["note"] = own.notes
            for key in ("variable_measure", "variable_display_width"):  # a name may have changed
                kept = zip(variables, getattr(own, key).values(), strict=False)
                about[key] = {variable.name: value for variable, value in kept}
    elif own:
        about["table_name"] = own.table_name
    table = pandas.DataFrame({v.name: _series(v, package, pandas) for v in variables})
    getattr(pyreadstat, f"write_{package.kind}")(table, path, **about)
    if package is SAS and (coded := by_name("missing_codes")):  # pyreadstat writes plain gaps
        content = bytearray(path.read_bytes())
        header = pyreadstat.read_xport(path, metadataonly=True)[1]
        places = _xport_places(bytes(content), header)
        for j, variable in enumerate(variables):
            for row, letter in coded.get(variable.name, {}).items():
                content[places[row, j]] = ord(letter.upper())
        path.write_bytes(content)


def _letters(variable: Variable) -> list[str]:
    labelled = (code for code in variable.value_labels if isinstance(code, str))
    return sorted({*variable.missing_codes.values(), *labelled})


def _series(variable: Variable, package: Package, pandas: Any) -> Any:
    values = variable.values
    if is_text(values.type):
        cells = [cell or "" for cell in values.to_pylist()]
        if width := re.fullmatch(r"(?:A|\$|\$CHAR)(\d+)\.?", variable.display):
            cells[0] += " " * (int(width[1]) - len(cells[0].encode()))  # the longest sets the width
        return pandas.Series(cells, dtype=object)
    if package is STATA and _letters(variable):
        return pandas.Series(coded_cells(variable), dtype=object)
    if values.type == pa.float64() or package is not STATA:
        return values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pandas.array(values.cast(pa.int32()).to_pylist(), "Int32")


def _compare(
    wanted: Sequence[Variable], found: Sequence[Variable], package: Package, job: Job
) -> None:
    for variable, again in zip(wanted, found, strict=False):
        for row, (cell, new) in enumerate(
            zip(coded_cells(variable), coded_cells(again), strict=True)
        ):
            if cell == new:
                continue
            if not isinstance(cell, str) or cell.rstrip(" ") != (new or ""):
                raise variable.refusal(row, f"is {cell!r:.60}, which {package.name} cannot hold")
            if cell:
                job.note("Spaces at the end of text may not be read back in {}.", variable.name)
