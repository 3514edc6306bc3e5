"""JSON Lines, and JSON arrays of records."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from sepgpu.data.readers import text
from sepgpu.data.tables.cells import Notation
from sepgpu.report.tagging import spelled
from sepgpu.report.tagging.arrays import is_text, plain
from sepgpu.report.tagging.frame import Frame, Variable, texts
from sepgpu.report.tagging.job import Job, Marks, Write


class _Numeral(str):
    """A number as it was written."""


_DECODER = json.JSONDecoder(parse_float=_Numeral, parse_int=_Numeral, parse_constant=_Numeral)
_SURROGATE = re.compile("[\ud800-\udfff]")  # half a character, which only JSON can spell


def _records(job: Job) -> list[dict[str, Any]]:
    with text.survey(job.source, has_lines=False).open() as stream:
        lines = [line for line in stream if line.strip()]
    if lines[0].lstrip().startswith("["):
        return _DECODER.decode("".join(lines))
    return list(map(_DECODER.decode, lines))


def _encoded(value: Any) -> str:
    if isinstance(value, _Numeral):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_encoded(k)}: {_encoded(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_encoded, value)) + "]"
    return json.dumps(value)


def _keys(records: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(records)))


def read(job: Job) -> Frame:
    records = _records(job)
    return Frame([_variable(key, [row.get(key) for row in records]) for key in _keys(records)])


def _variable(name: str, cells: list[Any]) -> Variable:
    kinds = set(map(type, cells)) - {type(None)}
    written = [cell if cell is None or isinstance(cell, str) else _encoded(cell) for cell in cells]
    for row, cell in enumerate(written):
        if cell and _SURROGATE.search(cell):
            raise Variable(name, None).refusal(row, "holds half of a character", "a .jsonl")
    spelling = pa.array(written, pa.string())
    if kinds == {_Numeral}:
        return spelled.typed(name, spelling, Notation("."))
    if kinds <= {str}:
        return Variable(name, spelling)
    values = [None if cell is None else json.loads(_encoded(cell)) for cell in cells]
    if len(kinds) == 1:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return Variable(name, pa.array(values), spelling)
    return Variable(name, spelling, mixed=values)


def extender(job: Job) -> Write:
    """Each record keeps its own keys, and each number its digits."""
    records = _records(job)
    keys = _keys(records)
    new = dict(zip(keys, job.make_room(keys), strict=True))
    return _writer([{new[key]: cell for key, cell in row.items()} for row in records], job)


def writer(frame: Frame, job: Job) -> Write:
    names = job.distinct(frame.names)
    columns = [_cells(job.bare(variable), job) for variable in frame.variables]
    return _writer([dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)], job)


def _cells(variable: Variable, job: Job) -> list[Any]:
    values = plain(variable.values)
    kind, written = values.type, texts(variable)
    if pa.types.is_decimal(kind):
        return [cell and _Numeral(cell) for cell in written]
    if pa.types.is_nested(kind):
        written = texts(Variable(variable.name, values))
        cells = [cell and json.loads(cell) for cell in written]
    elif variable.mixed is not None or not (pa.types.is_temporal(kind) or is_text(kind)):
        cells = list(variable.mixed or values.to_pylist())
    else:
        return list(written)
    for row, cell in enumerate(cells):
        if row in variable.missing_codes or not isinstance(cell, int | float | list | dict | None):
            cells[row] = written[row]
        elif not _is_finite(cell):
            if variable.spelling is not None:
                return job.as_text(variable).values.to_pylist()
            if cell == cell:
                raise variable.refusal(row, "is not finite, and JSON has no such number")
            cells[row] = None
            job.note("JSON has no NaN, so it is null in {}.", variable.name)
    return cells


def _is_finite(cell: Any) -> bool:
    if isinstance(cell, list | dict):
        return all(map(_is_finite, cell.values() if isinstance(cell, dict) else cell))
    return not isinstance(cell, float) or math.isfinite(cell)


def _writer(records: Sequence[dict[str, Any]], job: Job) -> Write:
    def write(marks: Marks) -> bytes:
        added = zip(*(marked.tolist() for marked in marks.values()), strict=True)
        lines = [
            _encoded(record | dict(zip(marks, flags, strict=True)))
            for record, flags in zip(records, added, strict=True)
        ]
        if job.suffix == ".json":
            return ("[\n" + ",\n".join(lines) + "\n]\n").encode()
        return "\n".join([*lines, ""]).encode()

    return write
