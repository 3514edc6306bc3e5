"""Text files. Each test runs as for a small file, and as for a large one."""

import gzip
import json
import os
import subprocess
import sys
import threading
from fractions import Fraction

import numpy as np
import pytest

from sepgpu.data.readers import delimited, layout
from sepgpu.data.sources import load
from sepgpu.errors import InputError

CLEAN = "age,dose,label\n34,1.5,no\n51,0.25,yes\n29,-12.75,no\n"
ROWS = [[34, 1.5], [51, 0.25], [29, -12.75]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(delimited, "SMALL_BYTES", 0)
        monkeypatch.setattr(layout, "_HEAD_ROWS", 0)

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(path, **options)

    return read


def column(*cells, delimiter=","):
    return f"x{delimiter}y\n" + "".join(f"{c}{delimiter}{i % 2}\n" for i, c in enumerate(cells))


def exact(data):
    integers, (unit,) = data.matrix.exact(np.arange(len(data.codes)), np.array([0]))
    return [k * unit for k in integers[:, 0]]


VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": 'age,dose,label\n34,"1,5",no\n51,"0,25",yes\n29,"-12,75",no',
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Trial 7\nExported 2024, by us\n\n" + CLEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("no\n", "no\n\n,,\n  \n"),
    "rows of delimiters": CLEAN.replace("no\n", "no\n\n,,\n"),
    "spaces": CLEAN.replace(",", ", "),
    "spaces and quotes": CLEAN.replace(",no", ', "no"').replace(",", " ,"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters on data": CLEAN.replace("no\n", "no,\n").replace("yes", "yes,"),
    "upper-case label": CLEAN.replace("label", "LABEL"),
    "everything": "\ufeffA, B, C;;\r\n\r\n"
    + EUROPEAN.replace(";", "; ").replace("\n", "\r\n;;\r\n"),
}


@pytest.mark.smoke
@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_variants_give_the_clean_result(read, content):
    data = read(content, label="label")
    assert (data.X.tolist(), data.y.tolist()) == (ROWS, ["no", "yes", "no"])
    assert (data.columns, data.name, data.row_numbers) == (("age", "dose"), "table.csv", None)
    assert data.fingerprint == read(CLEAN).fingerprint


def test_windows_text(read):
    data = read("größe,label\n1,Köln\n2,Zürich\n".encode("cp1252"))
    assert (data.columns, data.classes) == (("größe",), ("Köln", "Zürich"))


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1,2,a\n3,4,b\n5,6,a\n", ("column 0", "column 1"), 3),
        ("1,,0\n3,4,1\n5,6,0\n", ("column 0", "column 1"), 2),
        ("2019,2020,kind\n1,2,a\n3,4,a\n5,6,b\n7,8,b\n", ("2019", "2020"), 4),
        ("0,1,2,3\n5,6,7,0\n8,9,1,1\n", ("0", "1", "2"), 2),
        (",x,y\n0,5,a\n1,6,b\n", ("x",), 2),
        ("Survey,May,\na,b,y\nu,u,no\nu,u,yes\n", ("a=u", "b=u"), 2),
        ("a,,y\n0,5,u\n1,6,v\n", ("a", "column 1"), 2),
    ],
)
def test_header_or_data(read, content, names, rows):
    data = read(content, drop_missing=True)
    assert (data.columns, len(data.codes)) == (names, rows)
    assert ("Dropped 1" in str(data.notices)) == content.startswith("1,,")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0.1", "1e-3", "+.5"], ["0.1", "0.001", "0.5"]),
        (["0.1", "2.2250738585072011e-308"], [0.1, 2.2250738585072011e-308]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
        (["9007199254740993", "1.0"], [2**53 + 1, 1]),
        ([10**40 + 1, -1], [10**40 + 1, -1]),
        ([10**22, "0.1"], [10**22, "0.1"]),
        (["1,234.5", "2,000"], ["1234.5", 2000]),
        (["1.234,5", "2.000"], ["1234.5", 2000]),
        (["1\u00a0234,5", "−2"], ["1234.5", -2]),
        (["$5.10", "($2)"], ["5.1", -2]),
        (["7%", "12.3%"], ["0.07", "0.123"]),
        (["TRUE", "false"], [1, 0]),
        (["1970-01-02", "1969-12-31"], [1, -1]),
        (["13/01/1970", "02/01/1970"], [12, 1]),
        (["1970-01-01T01:00+01:00", "2024-01-01 00:00:00.000000001"], [0, 1704067200 * 10**9 + 1]),
    ],
)
def test_values_are_exact(read, cells, expected):
    assert exact(read(column(*cells, delimiter="\t"))) == list(map(Fraction, expected))


def test_floats_are_correctly_rounded(read):
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 15, 500)
    assert read(column(*map(repr, values.tolist()))).X.ravel().tolist() == values.tolist()


def test_what_follows_the_first_rows_is_read_with_the_same_care(read):
    top = [7] * 30
    assert exact(read(column(*top, 10**30 + 1)))[-1] == 10**30 + 1
    assert read("x,y\n" + "1,a\n" * 30 + '2, "a"\n').classes == ("a",)
    assert read("x,y\n" + "1,7\n" * 30 + "2,007\n").classes == ("007", "7")
    for cell, message in [("oops", "stray word"), ("inf", "infinite"), ("1,2", "3 values")]:
        with pytest.raises(InputError, match=rf"row 30 \(line 32\).*{message}"):
            read(column(*top, cell))
    with pytest.raises(InputError, match="could have decimals or thousands"):
        read(column(*top, "1.234", delimiter=";"))
    with pytest.raises(InputError, match="line 32 opens a quote"):
        read(column(*top) + '1,"0\n2,1\n')


def test_an_ambiguous_number_is_settled_by_the_option_or_by_the_file(read):
    content = column("1,234", "5", delimiter=";")
    with pytest.raises(InputError, match=r"row 0 \(line 2\), column 'x': '1,234'.*--decimal"):
        read(content)
    assert read(content, decimal=",").X.ravel().tolist() == [1.234, 5]
    assert read(content, decimal=".").X.ravel().tolist() == [1234, 5]
    assert read("a;b;y\n1,234;0,5;0\n5;2;1\n").X.tolist() == [[1.234, 0.5], [5, 2]]
    assert read(column("1.234", "5")).X.ravel().tolist() == [1.234, 5]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("\n \n", {}, "empty"),
        ("x,y\n", {}, "no rows"),
        ("y\n1\n0\n", {}, "no column is left"),
        (CLEAN + "1,no\n", {}, r"row 3 \(line 5\) has 2 values"),
        (CLEAN + "1,2,no,4\n", {}, r"row 3 \(line 5\) has 4 values"),
        ("a,y\n0.5,1,u\n1.5,2,v\n", {}, "has 3 values"),
        ("a,y\n0,1,u\n0,2,v\n", {}, "has 3 values"),
        (CLEAN + "1,,no\n", {}, r"row 3 \(line 5\), column 'dose' is missing.*--drop-missing"),
        (CLEAN + "1,-inf,no\n", {}, "column 'dose' is missing or infinite"),
        (CLEAN + "1,2,\n", {}, "column 'label' is missing"),
        (CLEAN + "NA,NA,\n", {}, "column 'age' is missing"),
        (CLEAN + "1,2,NA\n", {}, r"\('NA'\).*--categorical"),
        (CLEAN + "1,about 2,no\n", {}, "column 'dose': 'about 2' is a stray word"),
        (CLEAN, {"label": "sex"}, "--label: no column 'sex'; choose from 'age', 'dose', 'label'"),
        (CLEAN, {"drop": ["sex"]}, "--drop: no column"),
        (CLEAN, {"decimal": ","}, "another decimal mark"),
        (CLEAN, {"sheet": "a"}, "only to a workbook"),
        ("y,y,x\n1,2,3\n", {"label": "y"}, "both named"),
        (column("ann", "bob", "cy"), {}, "column 'x' is text with 3 distinct values.*--drop"),
        (column(2**53 + 1, 0.5), {}, "'9007199254740993' would be rounded"),
        (column(10**400, 1), {}, "beyond 1.8e308"),
        (column("1e999", 1), {}, "beyond 1.8e308"),
        (column("01/02/2024", "03/04/2024"), {}, "could be read in two ways"),
        (column("5%", "0.2"), {}, "another unit"),
        (column("1,5", "2.5", delimiter=";"), {}, "another decimal mark"),
        (column(*np.arange(50) / 8), {"label": "x"}, "1,225 pairs, and looks continuous"),
        (column(*range(3000)), {"label": "x"}, "4,498,500 pairs, and the limit is 2,000"),
        (bytes(range(256)) * 4, {}, "not text"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_input_names_the_place_and_the_fix(read, content, options, message):
    with pytest.raises(InputError, match=message) as raised:
        read(content, **options)
    assert "table.csv" in str(raised.value) and "\n" not in str(raised.value)


def test_label_and_column_choices(read):
    content = "Target,a,b,c\n0,1,2,u\n1,3,4,v\n0,5,2,u\n"
    data = read(content)
    assert (data.columns, data.y.tolist()) == (("a", "b", "c=u", "c=v"), ["0", "1", "0"])
    assert "'Target' as the label" in data.notices[0] and "'c' is one-hot" in data.notices[1]
    assert read(content, drop=["target"]).classes == ("u", "v")
    data = read(content, label="3", columns=["B", "a"], categorical=["b"])
    assert (data.columns, data.X.tolist()) == (
        ("b=2", "b=4", "a"),
        [[1, 0, 1], [0, 1, 3], [1, 0, 5]],
    )


def test_dropped_rows_keep_their_numbers(read):
    data = read("x,c,y\n1,u,a\nNA,w,z\n\n3,u,\n4,u,b\n", drop_missing=True)
    assert (data.row_numbers.tolist(), data.X.tolist()) == ([0, 3], [[1, 1], [4, 1]])
    assert data.classes == ("a", "b") and "Dropped 2 incomplete rows of 4" in data.notices[1]


def test_words_that_look_missing(read):
    assert read(column("None", "mild", "None")).columns == ("x=None", "x=mild")
    assert read(column("NA", "EU", "NA"), categorical=["x"]).columns == ("x=EU", "x=NA")
    assert read("x,y\n1,NA\n2,EU\n", categorical=["y"]).classes == ("EU", "NA")


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["10", "2.0", "+2", "-1"], ("-1", "2", "10")),
        (["0,50", "1,5"], ("0.5", "1.5")),
        (["1.1", "1.10"], ("1.1", "1.10")),
        (["TRUE", "false"], ("False", "True")),
        (["../x", "[red]", "=1+1"], ("../x", "=1+1", "[red]")),
    ],
)
def test_labels(read, written, classes):
    assert read("x;y\n" + "".join(f"1;{label}\n" for label in written)).classes == classes


def test_a_row_id_is_kept_with_a_notice(read):
    data = read(column(*range(1, 11)))
    assert data.columns == ("x",) and "'x' looks like a row id" in data.notices[-1]
    assert "row id" in read("patient_id,y\n17,a\n4,b\n").notices[-1]
    assert "row id" not in str(read(CLEAN).notices)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ('"","x","y"\n"12",5,"a"\n"15",6,"b"\n', ["12", "15"]),
        ('"x" "y"\n"Mazda RX4" 5 "a"\n"Fiat" 6 "b"\n', ["Mazda RX4", "Fiat"]),
        ("x\ty\n007\t5\ta\n8\t6\tb\n", ["007", "8"]),
        ("Unnamed: 0,x,y\n3,5,a\n3,6,b\n", ["3", "3"]),
        (",Unnamed: 0,x,y\n0,7,5,a\n1,9,6,b\n", ["0 7", "1 9"]),
        (",,x,y\nu,1,5,a\nu,2,6,b\n", ["u 1", "u 2"]),
        (",x,y\n0.50,5,a\n9,,a\n,6,b\n", ["0.50", ""]),
    ],
)
def test_an_unnamed_first_column_names_the_rows(read, content, names):
    data = read(content, drop_missing=True)
    assert (data.columns, data.X.tolist(), data.names_of([0, 1])) == (("x",), [[5], [6]], names)
    assert "row names" in str(data.notices)


def test_row_names_can_be_data(read):
    content = ",x,y\n0,5,a\n1,6,b\n"
    for options in ({"keep_row_names": True}, {"columns": [0, "x"]}):
        data = read(content, **options)
        assert (data.columns, data.names_of([0])) == (("column 0", "x"), None)
    assert read(content, label=0, drop="y").classes == ("0", "1")


@pytest.mark.parametrize("name", ["labels", "Labels", "CLASSES", "targets"])
def test_a_plural_names_the_label(read, name):
    assert read(f"{name},x,y\na,1,2\nb,3,4\n").columns == ("x", "y")


@pytest.mark.parametrize("tiny", ["1e-400", "-2E-324", "1e-99999", "0." + "0" * 330 + "1"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_number_is_never_read_as_zero(read, tiny, encoding):
    with pytest.raises(InputError, match=r"row 30 \(line 32\), column 'x'.*too small"):
        read(column(*[0.5] * 30, tiny).encode(encoding))
    assert read(column(0.5, "0e-400", "5e-324")).X.ravel().tolist() == [0.5, 0, 5e-324]


def test_quoted_lines_span_blocks(read):
    note = '"' + "words\n" * 20_000 + '"'
    data = read(f"x,note,y\n1,{note},a\n2,{note},b\n3,,b\n", drop="note")
    assert data.X.ravel().tolist() == [1, 2, 3]


def test_many_levels_are_coded_sparsely(tmp_path):
    rows = [f"{i / 10},town{i % 5000},{2**60 + i},{i % 2}\n" for i in range(20_000)]
    (path := tmp_path / "towns.csv").write_text("x,town,t,y\n" + "".join(rows))
    data = load(path)
    assert data.matrix.sparse and data.matrix.shape == (20_000, 5002)
    used, _ = data.matrix.touched(np.array([5003]))
    assert [data.columns[j] for j in used] == ["x", "town=town3", "t"]
    integers, units = data.matrix.exact(np.array([5003]), used)
    assert (integers[0] * units).tolist() == [Fraction("500.3"), 1, 2**60 + 5003]


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert load(pipe).X.tolist() == ROWS


def test_shared_tables_match_a_plain_reading(shared):
    files = list(json.loads((shared / "cases/hard/expected.json").read_text()))
    for path in (shared / "cases/hard" / name for name in files):
        rows = [json.loads(f"[{line}]") for line in path.read_text().splitlines()[1:]]
        data = load(path)
        assert data.X.tolist() == [row[:-1] for row in rows], path
        assert data.y.tolist() == [str(row[-1]) for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 20_000])
def test_heavy_libraries_stay_unloaded(tmp_path, copies):
    (path := tmp_path / "t.csv").write_text(CLEAN + "1,2.5,no\n" * 2 * copies)
    code = (
        f"import sys; from sepgpu.data.sources import load; load({str(path)!r}); "
        "print([m for m in ('pandas', 'pyarrow.compute', 'scipy') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
