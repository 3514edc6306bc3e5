"""Tables as Markdown, LaTeX and CSV. Whatever a label holds stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from operator import attrgetter

from sepgpu.documents.table import Cell, Interval, Percentage, Table
from sepgpu.documents.words import plain
from sepgpu.models import words as model_words
from sepgpu.models.schema import ModelDocument
from sepgpu.parts import tables as parts_tables
from sepgpu.parts.schema import PartsDocument
from sepgpu.probes.schema import ProbeDocument
from sepgpu.report import held_out, probes, suspects, verdicts
from sepgpu.report.saved import AnyDocument

LONG = 40  # rows, beyond which a LaTeX table may run over pages
PROBLEM_FIELDS: tuple[str, ...] = ("split", "positive", "negative", "verdict", "referee", "seconds")

_MARKDOWN = str.maketrans(
    {c: "\\" + c for c in "\\`*_[]|~$#"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
)
_LATEX = str.maketrans(
    {c: "\\" + c for c in "{}$&#_%"}
    | {"∞": r"$\infty$", "−": "$-$"}
    | {c: f"{{{c}}}" for c in "[]*`"}  # a line break would take [ or * as its own
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
    | {"ρ": r"$\rho$", "≈": r"$\approx$", "²": "$^2$", "×": r"$\times$", "–": "--", "…": r"\dots{}"}
)


def render(document: AnyDocument) -> dict[str, str]:
    """Every export of a document, by file name."""
    if isinstance(document, ModelDocument):
        return _files([model_words.coefficients(document.model)])
    if isinstance(document, PartsDocument):
        groups = (parts_tables.overall, parts_tables.of_correlations, parts_tables.of_styles)
        return _files([table for group in groups for table in group(document)])
    if isinstance(document, ProbeDocument):
        return _files([probes.table(document)])
    tables, fields = list(verdicts.tables(document)), PROBLEM_FIELDS
    if others := document.others():
        tables.append(verdicts.other_problems(others))
        fields += ("kind", "title")
    if any(entry.only_by_rounding for entry in document.problems):
        fields += ("only_by_rounding",)
    problems = map(attrgetter(*fields), document.problems)
    tables += held_out.tables(document)
    listed = {"suspects.csv": as_csv(suspects.records(document))} if document.suspects else {}
    return _files(tables) | listed | {"problems.csv": as_csv([fields, *problems])}


def _files(tables: list[Table]) -> dict[str, str]:
    found = {
        "tables.md": "\n".join(map(markdown, tables)),
        "tables.tex": "% Needs \\usepackage{booktabs,longtable}\n" + "\n".join(map(latex, tables)),
    }
    for number, table in enumerate(tables, 1):
        words = re.findall(r"[a-z0-9]+", table.title.lower())
        name = "-".join([f"{number:02}", *words])[:60]
        found[f"{name}.csv"] = as_csv(values(table))
    return found


def markdown(table: Table) -> str:
    def text(value: str) -> str:
        return plain(value).translate(_MARKDOWN)

    head, *body = (f"| {' | '.join(map(text, row))} |" for row in (table.header, *table.texts))
    rule = "|:--|" + "--:|" * (len(table.header) - 1)
    note = ["", text(table.note)] if table.note else []
    return "\n".join([f"### {text(table.heading)}", "", head, rule, *body, *note, ""])


def latex(table: Table) -> str:
    def text(value: str) -> str:
        return plain(value).translate(_LATEX)

    head, *body = (" & ".join(map(text, row)) + r" \\" for row in (table.header, *table.texts))
    columns = "l" + "r" * (len(table.header) - 1)
    caption = rf"\caption{{{text(f'{table.title}. {table.note}'.strip())}}}"
    top, bottom = [r"\toprule", head, r"\midrule"], [*body, r"\bottomrule"]
    if len(body) > LONG:
        lines = [rf"\begin{{longtable}}{{{columns}}}", caption + r" \\", *top, r"\endfirsthead"]
        lines += [*top, r"\endhead", *bottom, r"\end{longtable}"]
    else:
        lines = [r"\begin{table}[htbp]", r"\centering\small", caption]
        lines += [r"\setlength{\tabcolsep}{3pt}"] * (len(table.header) > 8)
        lines += [rf"\begin{{tabular}}{{{columns}}}", *top, *bottom, r"\end{tabular}\end{table}"]
    return "\n".join([*lines, ""])


def values(table: Table) -> list[tuple[object, ...]]:
    """The header and the rows, with numbers as numbers and an interval in two columns."""
    columns = [
        column
        for j, name in enumerate(table.header)
        for column in _columns(name, [row[j] for row in table.rows])
    ]
    return list(zip(*columns, strict=True))


def _columns(name: str, cells: list[Cell]) -> list[list[object]]:
    """What one column of a table becomes in a spreadsheet, each led by its name."""
    intervals = [cell for cell in cells if isinstance(cell, Interval)]
    if intervals and len(intervals) == len(cells):
        return [
            [f"{name}, low", *(interval.low.datum for interval in intervals)],
            [f"{name}, high", *(interval.high.datum for interval in intervals)],
        ]
    if any(isinstance(cell, Percentage) for cell in cells):
        name += " (%)"
    return [[name, *(cell.datum for cell in cells)]]


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: object) -> object:
        if value is None or isinstance(value, int | float | Decimal):
            return value
        text = plain(str(value))
        formula = re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"-|[-+]?[\d.]+%?", text)
        return "'" + text if formula else text

    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(cell, row) for row in rows)
    return out.getvalue()
