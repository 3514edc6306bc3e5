"""JSON Lines, or a JSON array of records."""

import json
from dataclasses import replace
from itertools import chain
from typing import Any

from sepgpu.data import limits, numbers
from sepgpu.data.readers.text import TextFile
from sepgpu.data.tables import columns
from sepgpu.data.tables.columns import Column
from sepgpu.data.tables.table import SourceTable
from sepgpu.errors import InputError

_FIX = 'write one record a line, such as {"x": 1.5, "label": "a"}'
_BYTES_PER_BYTE = 4  # Python's objects take at least this many times the room of their text


def read_lines(file: TextFile) -> SourceTable:
    decoder = _decoder(file)
    records, lines = [], []
    with file.open() as stream:
        for line, written in enumerate(stream, 1):
            if written.strip():
                records.append(_decode(decoder, written, f"line {line} is not a whole JSON record"))
                lines.append(line)
    if len(records) == 1:
        raise InputError(f"it is one JSON object, not a row of many: {_FIX}")
    return replace(_to_table(records), line=lambda row: f"line {lines[row]}")


def read_array(file: TextFile) -> SourceTable:
    decoder = _decoder(file)
    with file.open() as stream:
        return _to_table(_decode(decoder, stream.read(), "it is not one whole JSON array"))


def _decoder(file: TextFile) -> json.JSONDecoder:
    limits.require_memory(_BYTES_PER_BYTE * file.size, "it")
    return json.JSONDecoder(parse_float=numbers.parse if file.has_tiny_numbers else None)


def _decode(decoder: json.JSONDecoder, written: str, problem: str) -> Any:
    try:
        return decoder.decode(written)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "too long or too deep")
        raise InputError(f"{problem} ({reason}): {_FIX}") from None


def _to_table(records: list[Any]) -> SourceTable:
    """Each key is a column, and is missing from the records that lack it."""
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"row {row} is not a JSON object: {_FIX}")
    names = list(dict.fromkeys(chain.from_iterable(records)))

    def column(j: int, as_text: bool) -> Column:
        return columns.from_objects([record.get(names[j]) for record in records], as_text)

    return SourceTable(names, len(records), column)
