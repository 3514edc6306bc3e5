import csv
import io
import shutil
import subprocess
from html import escape

import pytest
from markdown_it import MarkdownIt

from sepgpu.documents.table import Count, Empty, Interval, Label, Number, Percentage, Table, Text
from sepgpu.report import exports
from sepgpu.report.saved import read

LABELS = ["<script>", "a|b", "a\\|b", "*x*_y_", "[a](b)", "`c`", "&lt;", r"\input{x}", "$%#^~"]


def test_markdown_shows_every_label_as_it_is():
    table = Table(
        "<b>", ["class", "rows"], [[Label(label), Count(1)] for label in LABELS], "*note*"
    )
    html = MarkdownIt().enable("table").render(exports.markdown(table))
    assert all(f">{escape(label)}</td>" in html for label in LABELS)
    assert "<h3>&lt;b&gt;</h3>" in html
    assert "<p>*note*</p>" in html


def test_csv_disarms_formulas_and_keeps_numbers():
    cells = ["=1+1", "+A1", "-1+1", "@x", " =1", "\t=1", "-0.25", "-", 'a,"b"', 1.5, None]
    assert next(csv.reader(io.StringIO(exports.as_csv([cells])))) == [
        *("'=1+1", "'+A1", "'-1+1", "'@x", "' =1", "\\t=1", "-0.25", "-", 'a,"b"', "1.5", "")
    ]


def test_latex_spells_out_commands():
    rows = [[Label(label)] for label in (r"\input{x}", "[1]", "a\n\nb")]
    text = exports.latex(Table("a_b", ["class"], rows, number=1))
    assert r"\caption{a\_b.}" in text
    assert r"\textbackslash{}input\{x\} \\" in text
    assert r"{[}1{]} \\" in text
    assert "\n\n" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_latex_compiles(folder, tmp_path):
    long = Table(
        "long", ["class", "ρ"], [[Label(label), Text("1≈2")] for label in LABELS * 10], "R² × 2"
    )
    tables = [
        exports.render(read(folder / f"{name}.json"))["tables.tex"] for name in ("bench", "parts")
    ]
    body = "\n".join([*tables, exports.latex(long)])
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    call = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout


def test_csv_has_numbers_as_numbers_and_labels_as_text():
    header = ["cut", "class", "rows", "95% interval", "p", "explained"]
    narrow, wide = (Interval(Number(a, ".3f"), Number(b, ".3f")) for a, b in ((0.1, 0.25), (0, 1)))
    rows = [
        [
            Label("007"),
            Label("1,000"),
            Count(5923),
            narrow,
            Number(1e-5, ".2g"),
            Percentage(54.587),
        ],
        [Label("-"), Label("2"), Empty("-"), wide, Empty("–"), Empty()],
    ]
    assert exports.as_csv(exports.values(Table("", header, rows))).splitlines() == [
        '"cut","class","rows","95% interval, low","95% interval, high","p","explained (%)"',
        '"007","1,000",5923,0.100,0.250,0.00001,54.59',
        '"-","2","",0.000,1.000,"",""',
    ]
