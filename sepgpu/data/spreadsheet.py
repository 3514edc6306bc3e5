"""Excel workbooks."""

import warnings
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sepgpu.data import layout
from sepgpu.data.cells import Notation, decimal_mark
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
            rows = enumerate(page.iter_rows(values_only=True), 1)
            used = ((line, row) for line, row in rows if any(v is not None for v in row))
            top = list(islice(used, 50))
            if any(len(row) - row.count(None) > 1 for _, row in top):
                break
        # Only numbers that were typed as text have a decimal mark.
        seen = decimal_mark(v.strip() for _, row in top for v in row if isinstance(v, str))
        notation = Notation(options.decimal, seen)
        width = max((len(row) for _, row in top), default=0)
        records = layout.filled(
            (line, [_text(v, notation.mark) for v in row] + [""] * (width - len(row)))
            for line, row in chain(top, used)
        )
        found = layout.find_layout(records, options, "sheet row")
        table = layout.to_table(found, records, notation, "sheet row", ragged=True)
    if len(wanted) == 1:
        return table
    notice = f"Reading sheet {quote(title)} of {listing(titles)}; choose another with --sheet."
    return replace(table, notices=[notice, *table.notices])


def _text(value: Any, mark: str | None) -> str:
    """A cell as a CSV file would hold it; a float keeps all its digits."""
    if isinstance(value, float):
        return repr(value).replace(".", mark or ".")
    return "" if value is None else str(value)
