"""Tables as Markdown, LaTeX and CSV. Whatever a label holds stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from sepgpu.report import parts_tables, verdicts
from sepgpu.report.envelope import Document
from sepgpu.report.table import Table
from sepgpu.report.terminal import plain

LONG = 40  # rows, beyond which a LaTeX table may run over pages
PROBLEM_FIELDS = ("split", "positive", "negative", "verdict", "referee", "seconds")

_NUMBER = r"-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
_MARKDOWN = str.maketrans(
    {c: "\\" + c for c in "\\`*_[]|~$#"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
)
_LATEX = str.maketrans(
    {c: "\\" + c for c in "{}$&#_%"}
    | {c: f"{{{c}}}" for c in "[]*`"}  # a line break would take [ or * as its own
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
    | {"ρ": r"$\rho$", "≈": r"$\approx$", "²": "$^2$", "×": r"$\times$", "–": "--", "…": r"\dots{}"}
)


def render(document: Document) -> dict[str, str]:
    """Every export of a document, by file name."""
    parts = document["command"] == "parts"
    tables = list((parts_tables if parts else verdicts).tables(document))
    found = {
        "tables.md": "\n".join(map(markdown, tables)),
        "tables.tex": "% Needs \\usepackage{booktabs,longtable}\n" + "\n".join(map(latex, tables)),
    }
    for number, table in enumerate(tables, 1):
        words = re.findall(r"[a-z0-9]+", _unnumbered(table.title).lower())
        name = "-".join([f"{number:02}", *words])[:60]
        found[f"{name}.csv"] = as_csv(values(table))
    if not parts:
        rows = ([entry[name] for name in PROBLEM_FIELDS] for entry in document["problems"])
        found["problems.csv"] = as_csv([PROBLEM_FIELDS, *rows])
    return found


def markdown(table: Table) -> str:
    def text(value: str) -> str:
        return plain(str(value)).translate(_MARKDOWN)

    head, *body = (f"| {' | '.join(map(text, row))} |" for row in (table.header, *table.rows))
    rule = "|:--|" + "--:|" * (len(table.header) - 1)
    note = ["", text(table.note)] if table.note else []
    return "\n".join([f"### {text(table.title)}", "", head, rule, *body, *note, ""])


def latex(table: Table) -> str:
    def text(value: str) -> str:
        return plain(str(value)).translate(_LATEX)

    head, *body = (" & ".join(map(text, row)) + r" \\" for row in (table.header, *table.rows))
    columns = "l" + "r" * (len(table.header) - 1)
    caption = rf"\caption{{{text(f'{_unnumbered(table.title)}. {table.note}'.strip())}}}"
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
    columns: list[Sequence[object]] = []
    for j, (name, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        if table.holds_labels(j):
            columns.append([name, *cells])
        elif cells and all(re.fullmatch(f"{_NUMBER}–{_NUMBER}", cell) for cell in cells):
            for k, end in enumerate(("low", "high")):
                columns.append([f"{name}, {end}", *(_value(c.split("–")[k]) for c in cells)])
        else:
            unit = " (%)" * any(cell.endswith("%") for cell in cells)
            columns.append([name + unit, *map(_value, cells)])
    return list(zip(*columns, strict=True))


def _value(cell: str) -> object:
    if re.fullmatch(f"{_NUMBER}%?", cell):
        return Decimal(cell.replace(",", "").removesuffix("%"))
    return None if cell in ("-", "–") else cell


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


def _unnumbered(title: str) -> str:
    return re.sub(r"^Table \d+\. ", "", title)
