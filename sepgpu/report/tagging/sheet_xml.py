"""New columns for a sheet, written into a copy of its workbook's own XML.

openpyxl would keep either a formula or its value, and no chart. This keeps everything.
"""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl.packaging.relationship import get_dependents
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string, get_column_letter

from sepgpu.report.tagging.job import Job, Marks, Write

# Text in XML has no "<", so these match nothing but elements.
_ROW = re.compile(
    r"<(?P<prefix>(?:\w+:)?)row\b(?P<about>[^>]*?)(?:/>|>(?P<cells>.*?)</\1row>)", re.S
)
_CELL = re.compile(r"<((?:\w+:)?)c\b(?P<about>[^>]*?)(?:/>|>.*?</\1c>)", re.S)
_PLACE = re.compile(r"""\sr=["'](?P<letters>[A-Z]*)(?P<line>\d+)""")
_EXTENT = re.compile(r"<(\w+:)?dimension\b[^>]*/>|\sspans=\"[^\"]*\"(?=[^<>]*>)")  # optional hints


def has_macros(path: Path) -> bool:
    with ZipFile(path) as archive:
        return b"macroEnabled.main" in archive.read("[Content_Types].xml")


def extender(job: Job, header: Sequence[str]) -> Write:
    """`header` has the text of each of the table's columns, from the sheet's first."""
    assert job.table.sheet
    title, header_line, lines = job.table.sheet
    with job.source.open("rb") as file, warnings.catch_warnings(action="ignore"):
        reader = ExcelReader(file, read_only=True)
        reader.read_manifest()
        reader.read_workbook()
        part = next(link.target for page, link in reader.parser.find_sheets() if page.name == title)
        parts = {name: reader.archive.read(name) for name in reader.archive.namelist()}
        links = str(PurePosixPath(part).parent / "_rels" / f"{PurePosixPath(part).name}.rels")
        linked = get_dependents(reader.archive, links) if links in parts else []
    names = enumerate(zip(header, job.make_room(header), strict=True), 1)
    renamed = {column: new for column, (old, new) in names if old != new}
    for table in (link.target for link in linked if link.Type.endswith("/table")):
        for column, new in renamed.items():  # Excel's tables repeat their header
            old = f' name="{header[column - 1]}"'
            parts[table] = parts[table].replace(old.encode(), f' name="{new}"'.encode())

    def write(marks: Marks) -> bytes:
        columns = range(len(header) + 1, len(header) + len(marks) + 1)
        added: dict[int, Mapping[int, str | bool]] = {
            line: dict(zip(columns, flags, strict=True))
            for line, *flags in zip(lines, *(m.tolist() for m in marks.values()), strict=True)
        }
        added[header_line] = renamed | dict(zip(columns, marks, strict=True))
        sheet = _with_cells(parts[part].decode(), added).encode()
        with ZipFile(out := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
            for name, content in (parts | {part: sheet}).items():
                archive.writestr(name, content)
        return out.getvalue()

    return write


def _with_cells(sheet: str, added: Mapping[int, Mapping[int, str | bool]]) -> str:
    """`added` has values by line and column. A row or a cell that names no place is the next."""
    line = 0

    def extended(row: re.Match[str]) -> str:
        nonlocal line
        place, prefix = _PLACE.search(row["about"]), row["prefix"]
        line = int(place["line"]) if place else line + 1
        if line not in added:
            return row[0]
        cells, column = {}, 0
        for cell in _CELL.finditer(row["cells"]):
            place = _PLACE.search(cell["about"])
            column = column_index_from_string(place["letters"]) if place else column + 1
            cells[column] = cell[0]
        for column, value in added[line].items():
            cells[column] = _cell(f"{get_column_letter(column)}{line}", value, prefix)
        content = "".join(cells[column] for column in sorted(cells))
        return f"<{prefix}row{row['about']}>{content}</{prefix}row>"

    return _ROW.sub(extended, _EXTENT.sub("", sheet))


def _cell(place: str, value: str | bool, prefix: str) -> str:
    if isinstance(value, bool):
        xml = f'<c r="{place}" t="b"><v>{value:d}</v></c>'
    else:
        xml = f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    return re.sub("</?", rf"\g<0>{prefix}", xml) if prefix else xml
