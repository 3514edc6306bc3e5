"""R's data frames, in `.rds` and `.rda` files. Labelled columns are those of haven."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from zlib_ng import gzip_ng

from sepgpu.data.readers import r_frames, r_objects
from sepgpu.data.readers.r_objects import NA_INTEGER, NULL, Kind, RObject
from sepgpu.data.wording import describe
from sepgpu.report.tagging import r_serial
from sepgpu.report.tagging.arrays import (
    counts,
    doubles,
    from_seconds,
    is_category,
    is_text,
    plain,
    to_seconds,
)
from sepgpu.report.tagging.frame import (
    CannotHoldError,
    Frame,
    Variable,
    coded_cells,
    require_text,
    texts,
)
from sepgpu.report.tagging.job import Job, Marks, Write

_NA = 0x7FF0_0000_0000_07A2  # the NaN that R means by NA. haven puts a letter into its fourth byte.
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def _source(job: Job) -> tuple[str, RObject]:
    """The data frame, and its name in a workspace."""
    content = r_objects.load(job.source)
    frame = r_frames.chosen(content, job.options.sheet)
    name = next((name for name, item in content.named().items() if item is frame), "tagged")
    for name_there, vector in r_frames.flattened(frame, ""):
        if not r_serial.is_data(vector):
            raise CannotHoldError(
                f"{describe(name_there)} holds more than real numbers and text; in R, add the "
                "column from the separated_rows of --json, which count from 0"
            )
    return name, frame


def read(job: Job) -> Frame:
    _, frame = _source(job)
    row_names = frame.attributes.get("row.names", NULL)
    parts = list(r_frames.flattened(frame, ""))
    numbered = row_names.kind == Kind.INTEGER and row_names.values[0] != NA_INTEGER
    if row_names.kind == Kind.CHARACTER or (
        numbered and np.any(np.diff([0, *row_names.values]) != 1)
    ):
        parts.insert(0, ("", row_names))
    return Frame([v for name, vector in parts for v in _variables(name, vector, job.table.rows)])


def _variables(name: str, vector: RObject, rows: int) -> Iterator[Variable]:
    """A matrix has a column for each of its own, named as `write.csv` names them."""
    if vector.inherits("POSIXlt"):
        vector = r_frames.as_posixct(vector)
    width, rest = divmod(len(vector.values), rows)
    if rest or not width:
        raise CannotHoldError(f"{describe(name)} is of a class of R's own; name an .rds file")
    dimensions = vector.attribute("dimnames")
    inner = dimensions[1].values if len(dimensions) == 2 else ()
    for k, suffix in enumerate(inner or range(1, width + 1)):
        part = replace(vector, values=vector.values[k * rows : (k + 1) * rows])
        yield _variable(name if width == 1 else f"{name}.{suffix}", part)


def _variable(name: str, vector: RObject) -> Variable:
    values, codes = _array(vector), _letters(vector)
    if vector.inherits("Period"):
        raise CannotHoldError(f"{describe(name)} is of a class of R's own; name an .rds file")
    labels = vector.attributes.get("labels", NULL)
    keys, letters = _array(labels).to_pylist(), _letters(labels)
    names = labels.attribute("names")
    ranges = [(code, code) for code in _array(vector.attributes.get("na_values", NULL)).to_pylist()]
    if span := _array(vector.attributes.get("na_range", NULL)).to_pylist():
        ranges.append((span[0], span[1]))
    label = vector.attributes.get("label", NULL)
    return Variable(
        name,
        values,
        label=(label.kind == Kind.CHARACTER and label.values and label.values[0]) or "",
        value_labels={
            letters.get(k, key): text or ""
            for k, (key, text) in enumerate(zip(keys, names, strict=False))
            if key is not None or k in letters
        },
        missing_codes=codes,
        missing_ranges=ranges,
    )


def _letters(vector: RObject) -> dict[int, str]:
    if vector.kind != Kind.DOUBLE or vector.inherits("integer64"):
        return {}
    values = np.asarray(vector.values, np.float64)
    tags = values.view(np.uint64) >> 32 & 255
    return {
        row: chr(tags[row]).lower()
        for row in np.flatnonzero(np.isnan(values) & (tags > 0)).tolist()
    }


def _array(vector: RObject) -> Any:
    if vector.kind == Kind.LIST:
        cells = _items(vector)
        try:
            return pa.array(cells)
        except pa.ArrowException:  # its lists are of several types
            return pa.array([None if c is None else json.dumps(c, default=str) for c in cells])
    if vector.kind not in r_serial.NUMBERS:
        return pa.array(vector.values, pa.string())
    values = np.asarray(vector.values, r_serial.NUMBERS[Kind(vector.kind)])
    if vector.inherits("integer64"):
        values = values.view(np.int64)
    if values.dtype.kind == "i":
        gaps = values == np.iinfo(values.dtype).min
    else:
        gaps = np.isnan(values) & (values.view(np.uint64) & 0xFFFF_FFFF == _NA & 0xFFFF_FFFF)
    if vector.inherits("factor"):
        levels = pa.array(
            ["<NA>" if v is None else v for v in vector.attribute("levels")], pa.string()
        )
        codes = pa.array(np.where(gaps, 1, values) - 1, mask=gaps)
        return pa.DictionaryArray.from_arrays(codes, levels, ordered=vector.inherits("ordered"))
    times = _times(vector, np.where(gaps, np.nan, values))
    if times is not None:
        return times
    return pa.array(values != 0 if vector.kind == Kind.LOGICAL else values, mask=gaps)


def _items(vector: RObject) -> Any:
    """A list's items as Python's own values. One that has names is a dictionary."""
    if vector.kind != Kind.LIST:
        return None if vector is NULL else _array(vector).to_pylist()
    return [
        dict(zip(names, _items(item), strict=True))
        if (names := item.attribute("names")) and len(set(names)) == len(names)
        else _items(item)
        for item in vector.values
    ]


def _times(vector: RObject, numbers: Any) -> Any:
    if vector.inherits("Date"):
        return from_seconds(numbers * 86_400, "date")
    if vector.inherits("difftime") or vector.inherits("ITime"):
        return from_seconds(numbers * _SECONDS[(*vector.attribute("units"), "secs")[0]], "duration")
    moments = from_seconds(numbers, "moment") if vector.inherits("POSIXct") else None
    zone = (*vector.attribute("tzone"), "")[0]
    if moments is None or zone in ("", "UTC", "GMT"):
        return moments
    return moments.cast(pa.timestamp(moments.type.unit, zone))


def extender(job: Job) -> Write:
    """Every column keeps its class and its attributes."""
    name, frame = _source(job)
    names = _texts(job.make_room([name or "" for name in frame.attribute("names")]))
    return _writer(name, replace(frame, attributes=frame.attributes | {"names": names}), job)


def writer(frame: Frame, job: Job) -> Write:
    variables, rows = list(frame.variables), job.table.rows
    row_names = RObject(Kind.INTEGER, [NA_INTEGER, -rows])
    first = plain(variables[0].values)
    if not variables[0].name and not first.null_count and len(first.unique()) == rows:
        row_names = _texts(texts(variables.pop(0)))
    names = job.distinct([variable.name for variable in variables])
    about = {"names": _texts(names), "class": _texts(["data.frame"]), "row.names": row_names}
    columns = [_column(variable, job) for variable in variables]
    return _writer("tagged", RObject(Kind.LIST, columns, about), job)


def _texts(values: Sequence[str | None]) -> RObject:
    return RObject(Kind.CHARACTER, values)


def _described(vector: RObject, **about: Sequence[str]) -> RObject:
    """With attributes of text. `of` stands for `class`."""
    added = {"class" if name == "of" else name: _texts(text) for name, text in about.items()}
    return replace(vector, attributes=vector.attributes | added)


def _column(variable: Variable, job: Job) -> RObject:
    vector = _vector(variable.values, variable.missing_codes)
    if vector is None:
        variable = job.as_text(variable)
        vector = _texts(variable.values.to_pylist())
    if vector.kind == Kind.CHARACTER:
        require_text(variable, "\0", "has a zero byte, which R cannot hold")
    if variable.value_labels or variable.missing_ranges:
        vector = _labelled(variable)
    return _described(vector, label=[variable.label]) if variable.label else vector


def _labelled(variable: Variable) -> RObject:
    text = is_text(variable.values.type)

    def vector(cells: Sequence[Any]) -> RObject:
        if text:
            return _texts(cells)
        letters = {k: cell for k, cell in enumerate(cells) if isinstance(cell, str)}
        numbers = [None if k in letters else cell for k, cell in enumerate(cells)]
        return _doubles(pa.array(numbers, pa.float64()), letters)

    labels, ranges = variable.value_labels, variable.missing_ranges
    about = (
        {"labels": _described(vector(list(labels)), names=list(labels.values()))} if labels else {}
    )
    if codes := [low for low, high in ranges if low == high]:
        about["na_values"] = vector(codes)
    if span := [end for low, high in ranges if low != high for end in (low, high)]:
        about["na_range"] = vector(span)
    classes = ["haven_labelled", "vctrs_vctr", "character" if text else "double"]
    cells = replace(vector(coded_cells(variable)), attributes=about)
    return _described(cells, of=["haven_labelled_spss"] * bool(ranges) + classes)


def _doubles(values: Any, letters: Any = None) -> RObject:
    numbers = values.fill_null(0).to_numpy().astype(np.float64)
    bits = numbers.view(np.uint64)
    bits[values.is_null().to_numpy(zero_copy_only=False)] = _NA
    for row, letter in (letters or {}).items():
        bits[row] = _NA | ord(letter) << 32
    return RObject(Kind.DOUBLE, numbers)


def _integers(values: Any, kind: Kind = Kind.INTEGER) -> RObject:
    return RObject(kind, values.cast(pa.int32()).fill_null(NA_INTEGER).to_numpy())


def _vector(values: Any, letters: Any = None) -> RObject | None:
    """None where R has no type that keeps every cell."""
    if is_category(values):
        levels = values.dictionary.to_pylist()
        codes = _integers(pa.array(np.arange(1, len(levels) + 1)).take(values.indices))
        return _described(codes, levels=levels, of=["ordered"] * values.type.ordered + ["factor"])
    values = plain(values)
    kind = values.type
    if is_text(kind):
        return _texts(values.to_pylist())
    if pa.types.is_boolean(kind):
        return _integers(values, Kind.LOGICAL)
    if pa.types.is_date(kind):
        days = counts(values.cast(pa.date32())).cast(pa.float64())
        return _described(_doubles(days, letters), of=["Date"])
    if pa.types.is_temporal(kind):
        if (seconds := to_seconds(values)) is None:
            return None
        vector = _doubles(pa.array(seconds, mask=np.isnan(seconds)), letters)
        if not pa.types.is_timestamp(kind):
            return _described(vector, units=["secs"], of=["hms", "difftime"])
        zone = kind.tz if kind.tz and kind.tz[0].isalpha() else "UTC"
        return _described(vector, tzone=[zone], of=["POSIXct", "POSIXt"])
    if hasattr(kind, "value_field") and not pa.types.is_map(kind):
        items = [_vector(cell.values) if cell.is_valid else NULL for cell in values]
        return None if any(item is None for item in items) else RObject(Kind.LIST, items)
    if (numbers := doubles(values)) is None:
        return None
    if pa.types.is_integer(kind) and not letters and not (np.abs(numbers) >= 2**31).any():
        return _integers(values)
    return _doubles(
        pa.array(numbers, mask=values.is_null().to_numpy(zero_copy_only=False)), letters
    )


def _writer(name: str, frame: RObject, job: Job) -> Write:
    def write(marks: Marks) -> bytes:
        columns = [*frame.values, *(RObject(Kind.LOGICAL, marked) for marked in marks.values())]
        names = [*frame.attribute("names"), *marks]
        whole = _described(replace(frame, values=columns), names=names)
        content = r_serial.rds(whole) if job.suffix == ".rds" else r_serial.rda(name, whole)
        return gzip_ng.compress(content, 6)

    return write
