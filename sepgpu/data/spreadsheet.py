"""Excel workbooks."""

import warnings
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from sepgpu.data import layout
from sepgpu.data.cells import Notation
from sepgpu.data.options import Options, listing, quote
from sepgpu.data.tables import Table
from sepgpu.errors import InputError


def read(path: Path, sheet: str | None, options: Options) -> Table:
    """The named sheet, or the first that holds a table. A formula counts as its saved value."""
    from openpyxl import load_workbook

    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
        closing(load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        titles = [page.title for page in book.worksheets]
        wanted = [title for title in titles if sheet is None or title.lower() == sheet.lower()]
        if not wanted:
            raise InputError(
                f"--sheet: no sheet {quote(sheet or '')}; choose from {listing(titles)}"
            )
        for title in wanted:
            page = book[title]
            page.reset_dimensions()  # some writers state them wrongly
            rows = (
                [_text(v, options.decimal) for v in row] for row in page.iter_rows(values_only=True)
            )
            records = layout.filled(enumerate(rows, 1))
            top = [record for _, record in zip(range(50), records, strict=False)]
            if any(sum(map(bool, row)) > 1 for _, row in top):
                break
        width = max((len(row) for _, row in top), default=0)
        padded = ((line, row + [""] * (width - len(row))) for line, row in chain(top, records))
        found = layout.find_layout(padded, options, "sheet row")
        table = layout.to_table(found, padded, Notation(options.decimal), "sheet row", ragged=True)
    if len(wanted) == 1:
        return table
    notice = f"Reading sheet {quote(title)} of {listing(titles)}; choose another with --sheet."
    return replace(table, notices=[notice, *table.notices])


def _text(value: Any, mark: str | None) -> str:
    """A cell as a CSV file would hold it; a float keeps all its digits."""
    if isinstance(value, float):
        return repr(value).replace(".", mark or ".")
    return "" if value is None else str(value)
