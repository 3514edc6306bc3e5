"""`--tag` returns every cell as it was. Each file is read back by its format's own library."""

import csv
import gzip
import json
import lzma
import os
import threading
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from sepgpu.data import sources
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import r_objects
from sepgpu.errors import InputError
from sepgpu.models import checking
from sepgpu.report import tagged

pyreadstat = pytest.importorskip("pyreadstat")
rdata = pytest.importorskip("rdata")

FILES = Path(__file__).parents[1] / "cases" / "faults" / "files"
TYPED = ["parquet", "feather", "jsonl", "json", "xlsx", "dta", "sav", "zsav", "xpt", "rds", "rda"]
Y = [0, 1, 0, 1]


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def tag(source, target, nearly=(), **reading):
    """Mark row 1, and return the notices."""
    options, notices = ReadingOptions(**reading), []
    with sources.open_table(source, options) as (table, _):
        copy = tagged.Copy(table, Path(target), options)
    copy.write(SimpleNamespace(separated_rows=[1], nearly_separated_rows=nearly), notices.append)
    return " ".join(notices)


def package(path, **options):
    kind = {".zsav": "sav", ".xpt": "xport"}.get(Path(path).suffix, Path(path).suffix[1:])
    options |= {} if kind == "xport" else {"user_missing": True}
    return getattr(pyreadstat, f"read_{kind}")(path, output_format="dict", **options)


def cells(path):
    """Each column as a list."""
    suffix = Path(path).suffix[1:]
    if suffix in ("parquet", "feather"):
        read = (
            parquet.read_table if suffix == "parquet" else lambda p: pa.ipc.open_file(p).read_all()
        )
        return read(path).to_pydict()
    if suffix in ("jsonl", "json"):
        text = Path(path).read_text()
        rows = json.loads(text) if suffix == "json" else list(map(json.loads, text.splitlines()))
        return {key: [row[key] for row in rows] for key in rows[0]}
    if suffix in ("rds", "rda"):
        found = rdata.read_rds(path) if suffix == "rds" else rdata.read_rda(path)["tagged"]
        return found.to_dict("list")
    if suffix == "xlsx":
        rows = list(openpyxl.load_workbook(path, data_only=True).active.values)
    elif suffix == "csv":
        with Path(path).open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))
    else:
        return package(path)[0]
    return {name: column for name, *column in zip(*rows, strict=True)}


def test_the_command_marks_the_rows_in_stata_and_keeps_those_it_dropped(run):
    table = pd.DataFrame({"y": [0, 1, 0, 1, 1, 0], "g": [*"aabbc", None]})
    table.to_stata("in.dta", write_index=False)
    assert run("model", "in.dta", "y ~ g", "--drop-missing", "--tag", "t.dta").status == 0
    assert pd.read_stata("t.dta").separated.tolist() == [0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize("suffix", ["csv", *TYPED])
def test_text_that_only_looks_like_numbers_stays_as_it_was(suffix):
    tag(FILES / "cells.csv", f"t.{suffix}")
    before, after = cells(FILES / "cells.csv"), cells(f"t.{suffix}")
    if suffix in ("sav", "zsav", "xpt"):  # they pad all text with spaces
        before["note"][0] = " padded"
    assert list(after.values())[2:-1] == list(before.values())[2:]
    if suffix != "csv":
        assert (after["x"], after["separated"]) == ([1, 2, 3, 4], [0, 1, 0, 0])


@pytest.mark.parametrize("suffix", TYPED)
def test_numbers_are_read_under_their_decimal_mark(suffix):
    tag(FILES / "semi.csv", f"t.{suffix}", decimal=",")
    assert cells(f"t.{suffix}")["wage"] == [1234, 2500, 950, 12000]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("1.50 2 NA", [1.5, 2, None]),
        ("1e-3 2.5E4 -inf", [0.001, 25000, -np.inf]),
        ("0.10000000000000001 3.000000000000000444e-01 1", [0.1, 0.1 + 0.2, 1]),
        ("9007199254740993 1 .", [2**53 + 1, 1, None]),
        ("0.30000000000000004 1e-07 3", [0.1 + 0.2, 1e-7, 3]),
        ("TRUE FALSE TRUE", [True, False, True]),
        *(
            (kept, kept.split())
            for kept in ("1 NA ?", "+41 2 3", "5% 6% 7%", "9007199254740993 0.5 1")
        ),
    ],
)
def test_a_written_column_gets_a_type_only_if_it_loses_nothing(written, expected):
    Path("in.csv").write_text("y,v\n" + "".join(f"0,{cell}\n" for cell in written.split()))
    tag("in.csv", "t.parquet")
    assert cells("t.parquet")["v"] == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_text_file_keeps_its_encoding_delimiter_and_quotes(encoding):
    rows = ['"p";0;1,5;"a;\r\nb"', "q;1; 2,0 ;Zürich", 'r;0;; "c"']
    text = "\r\n".join(["A title", ";y;v;v", rows[0], "", rows[1] + ";", rows[2], ""])
    Path("in.csv").write_bytes(text.encode(encoding))
    tag("in.csv", "t.csv.gz")
    marked = [f"{row};{k == 1}" for k, row in enumerate(rows)]
    expected = "\r\n".join([";y;v;v;separated", *marked, ""]).encode(encoding)
    assert gzip.decompress(Path("t.csv.gz").read_bytes()) == expected
    tag("in.csv", "t.tsv.xz")
    lines = lzma.decompress(Path("t.tsv.xz").read_bytes()).decode(encoding).splitlines()
    assert lines[-2:] == ["q\t1\t 2,0 \tZürich\tTrue", "r\t0\t\tc\tFalse"]
    assert "v → v_2" in tag("in.csv", "t.rds")
    frame = rdata.read_rds("t.rds")
    assert (list(frame.index), list(frame)) == (list("pqr"), ["y", "v", "v_2", "separated"])


def test_a_pipe_is_read_once():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=("y,x\n0,01\n1,02\n",)).start()
    tag("pipe", "t")
    assert Path("t").read_text() == "y,x,separated\n0,01,False\n1,02,True\n"


@pytest.mark.parametrize("suffix", ["csv", "parquet", "feather", "xlsx", "rds"])
def test_infinities_stay(suffix):
    tag(FILES / "inf.parquet", f"t.{suffix}")
    assert list(map(str, cells(f"t.{suffix}")["ratio"])) == ["1.5", "inf", "-inf", "nan"]


@pytest.mark.parametrize(
    ("cell", "suffix", "cause"),
    [
        *((np.inf, suffix, "is inf") for suffix in ("dta", "sav", "xpt")),
        (np.inf, "jsonl", "not finite"),
        (1e-300, "xpt", "SAS cannot hold"),
        ("a\0b", "dta", "zero byte"),
        ("a\0b", "rds", "zero byte"),
        ("a\1b", "xlsx", "control character"),
        pytest.param("x" * 40_000, "xlsx", "longer", id="long-xlsx"),
        pytest.param("x" * 40_000, "sav", "longer", id="long-sav"),
        (b"\xff", "csv", "bytes"),
    ],
)
def test_a_cell_that_cannot_be_kept_is_refused_before_the_work(
    run, monkeypatch, cell, suffix, cause
):
    monkeypatch.delattr(checking, "check")
    parquet.write_table(pa.table({"y": Y, "v": [None, None, cell, None]}), "in.parquet")
    done = run("model", "in.parquet", "y ~ 1", "--tag", f"t.{suffix}")
    said = " ".join(done.err.split())
    assert (done.status, Path(f"t.{suffix}").exists()) == (2, False)
    assert "row 2, column 'v'" in said
    assert cause in said


@pytest.mark.parametrize(
    ("name", "advice"),
    [("t.xyz", ".dta"), ("t.por", ".sav"), ("t.sas7bdat", ".xpt"), ("t.dta.gz", "name it t.dta")],
)
def test_a_format_that_is_not_written_is_refused(name, advice):
    with pytest.raises(InputError, match=advice):
        tagged.require_known_format(Path(name))


@pytest.mark.parametrize("suffix", ["csv", *TYPED])
@pytest.mark.filterwarnings("ignore:Missing constructor for R class")
def test_user_missing_values_stay(suffix):
    notices = tag(FILES / "survey.sav", f"t.{suffix}")
    assert list(map(float, cells(f"t.{suffix}")["income"])) == [500, -98, -99, 700]
    assert ("User-missing" in notices) == (suffix not in ("sav", "zsav", "rds", "rda"))


@pytest.mark.parametrize("through", ["sav", "rds"])
def test_spss_keeps_what_it_says_of_its_columns(through):
    table = pd.DataFrame({"y": Y, "v": [1.0, -9, 99, 2], "s": ["a", "x", "é" * 200, "a"]})
    pyreadstat.write_sav(
        table.assign(t=["a", "b", "x", "a"]),
        "in.sav",
        column_labels={"v": "How many?"},
        variable_value_labels={"v": {1: "one", -9: "refused"}, "t": {"a": "first"}},
        missing_ranges={"v": [{"lo": 90, "hi": np.inf}, -9], "t": ["x"]},
    )
    tag("in.sav", f"between.{through}")
    tag(f"between.{through}", "t.sav")
    (before, said), (after, again) = package("in.sav"), package("t.sav")
    assert {name: after[name] for name in before} == before
    assert again.variable_value_labels == said.variable_value_labels
    assert again.column_labels[:4] == said.column_labels
    for name, ranges in said.missing_ranges.items():
        assert sorted(map(str, again.missing_ranges[name])) == sorted(map(str, ranges))


def test_a_renamed_column_keeps_its_measure():
    table = pd.DataFrame({"y": Y, "separated": Y})
    pyreadstat.write_sav(table, "in.sav", variable_measure={"separated": "ordinal"})
    tag("in.sav", "t.sav")
    assert package("t.sav")[1].variable_measure["separated_before"] == "ordinal"


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_keeps_its_types_and_labels(version, order):
    table = pd.DataFrame({"y": np.int8(Y), "f": np.float32([0.1, 0.2, np.nan, 4])})
    table = table.assign(separated=np.int16(7), c=pd.Categorical(list("abba")), s=list("wxyz"))
    long = {"convert_strl": ["s"]} if version > 114 else {}
    about = {"variable_labels": {"f": "Dose"}, "data_label": "Trial", "write_index": False}
    table.to_stata("in.dta", version=version, byteorder=order, **about, **long)
    assert "separated_before" in tag("in.dta", "t.dta", nearly=[3])
    expected = pd.read_stata("in.dta").rename(columns={"separated": "separated_before"})
    expected = expected.assign(
        separated=np.int8([0, 1, 0, 0]), nearly_separated=np.int8([0, 0, 0, 1])
    )
    pd.testing.assert_frame_equal(pd.read_stata("t.dta"), expected)
    _, said = package("t.dta")
    assert (said.file_label, said.column_labels[1]) == ("Trial", "Dose")


@pytest.fixture
def coded():
    table = pd.DataFrame({"y": Y, "v": [1.5, "a", "z", 2.0], "g": [2, 1, "b", 1]})
    labels = {"v": {"a": "refused"}, "g": {1: "low", 2: "high"}}
    letters = {"v": ["a", "z"], "g": ["b"]}
    pyreadstat.write_dta(table, "in.dta", missing_user_values=letters, variable_value_labels=labels)
    return "in.dta"


@pytest.mark.parametrize("through", ["dta", "rds", "xpt"])
def test_missing_codes_stay(coded, through):
    tag(coded, f"between.{through}")
    tag(f"between.{through}", "t.dta")
    after, said = package("t.dta")
    assert after["v"] == [1.5, "a", "z", 2]
    assert through == "xpt" or said.variable_value_labels == package(coded)[1].variable_value_labels


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
def test_missing_codes_are_spelled_elsewhere(coded, suffix):
    tag(coded, f"t.{suffix}")
    after = cells(f"t.{suffix}")
    assert (after["v"][1:3], after["g"]) == ([".a", ".z"], ["high", "low", ".b", "low"])


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt", "rds", "xlsx"])
def test_typed_cells_come_back_from_each_format(suffix):
    columns = {
        "y": Y,
        "day": [date(2024, 1, 31), None, date(1950, 3, 1), date(1970, 1, 1)],
        "moment": [datetime(2024, 1, 31, 9, 30, 0, 125_000), None, *[datetime(1959, 1, 1)] * 2],
        "span": [timedelta(hours=h, seconds=0.5) for h in (0, 1, 2, 23)],
        "third": [0.1 + 0.2, 1 / 3, None, 1e-30],
        "count": [2**31 - 1, -(2**31), 10**14, None],
    }
    more = {"big": [2**53 + 1, 1, 2, 3], "price": [Decimal("12345678901234567.89")] * 4}
    parquet.write_table(pa.table(columns | more), "in.parquet")
    assert "text, which keeps every cell: 'big', 'price'" in tag("in.parquet", f"t.{suffix}")
    if suffix != "rds":
        assert cells(f"t.{suffix}")["moment"][0] == columns["moment"][0]
    tag(f"t.{suffix}", "back.parquet")
    back = cells("back.parquet")
    assert {name: back[name] for name in columns} == columns
    assert {name: back[name] for name in more} == {n: list(map(str, v)) for n, v in more.items()}


def test_a_duration_does_not_wrap():
    tag(FILES / "spss_stay.sav", "t.csv")
    assert "26:00:00" in Path("t.csv").read_text()


def test_names_are_made_legal_and_distinct():
    names = ["y", "a b", "a_b", "2x", "if", "Separated", "n" * 40, "n" * 41]
    Path("in.csv").write_text(",".join(names) + "\n" + "0,1,2,3,4,5,6,7\n" * 2)
    tag("in.csv", "t.dta")
    _, said = package("t.dta")
    expected = ["y", "a_b_2", "a_b", "v_2x", "v_if", "Separated", "n" * 32, "n" * 30 + "_2"]
    assert (said.column_names[:-1], said.column_labels[1]) == (expected, "a b")
    assert "Separated → Separated_2" in tag("in.csv", "t.sav")


def test_parquet_keeps_its_types_and_its_index():
    table = pd.DataFrame({"y": Y, "separated": pd.array([1, None, 3, 4], "Int8")}, list("pqrs"))
    table = table.assign(month=pd.period_range("2020-01", periods=4, freq="M"), v=[[1.5]] * 4)
    table.to_parquet("in.parquet")
    tag("in.parquet", "t.parquet")
    expected = pd.read_parquet("in.parquet").rename(columns={"separated": "separated_before"})
    expected["separated"] = expected.index == "q"
    pd.testing.assert_frame_equal(pd.read_parquet("t.parquet"), expected)
    tag("in.parquet", "t.csv")
    assert Path("t.csv").read_text().splitlines()[1] == "p,0,1,2020-01,[1.5],False"


def test_json_keeps_its_digits_and_its_absent_keys():
    lines = ['{"y": 0, "v": 1.10, "o": {"k": [1e3, "007"]}', '{"y": 1, "b": 12345678901234567890']
    Path("in.jsonl").write_text("".join(f"{line}}}\n" for line in lines))
    tag("in.jsonl", "t.jsonl")
    marked = [
        f'{line}, "separated": {mark}}}'
        for line, mark in zip(lines, ("false", "true"), strict=True)
    ]
    assert Path("t.jsonl").read_text().splitlines() == marked


def test_a_workbook_keeps_all_else():
    book = openpyxl.Workbook()
    book.active["A1"] = "notes"
    page = book.create_sheet("data")
    for row in [["Title"], [], ["y", "v", "separated"], [0, "=1+1", "007"], [], [1, 2.5, "b"]]:
        page.append(row)
    page["D4"].number_format = page["F4"].number_format = page["B6"].number_format = "0.00%"
    page.add_table(openpyxl.worksheet.table.Table(displayName="trial", ref="A3:C6"))
    book.save("in.xlsx")
    tag("in.xlsx", "t.xlsx")
    page = openpyxl.load_workbook("t.xlsx")["data"]
    assert [row[:4] for row in page.values] == [
        ("Title", None, None, None),
        (None,) * 4,
        ("y", "v", "separated_before", "separated"),
        (0, "=1+1", "007", False),
        (None,) * 4,
        (1, 2.5, "b", True),
    ]
    assert page["B6"].number_format == "0.00%"
    assert page.tables["trial"].column_names[2] == "separated_before"
    with ZipFile("in.xlsx") as before, ZipFile("t.xlsx") as after:
        changed = [name for name in before.namelist() if before.read(name) != after.read(name)]
    assert changed == ["xl/worksheets/sheet2.xml", "xl/tables/table1.xml"]


def test_text_never_becomes_a_formula():
    texts = ["=1+1", "#N/A", "@SUM(A1)", "+1 (555) 123"]
    parquet.write_table(pa.table({"y": Y, "=v": texts}), "in.parquet")
    tag("in.parquet", "t.xlsx")
    column = openpyxl.load_workbook("t.xlsx").active["B"]
    assert [(cell.value, cell.data_type) for cell in column] == [(t, "s") for t in ("=v", *texts)]
    assert "apostrophe" in tag("in.parquet", "t.csv")
    assert cells("t.csv")["'=v"] == ["'=1+1", "#N/A", "'@SUM(A1)", "+1 (555) 123"]


@pytest.mark.parametrize("name", sorted(path.name for path in FILES.glob("r_*.rds")))
def test_a_data_frame_keeps_its_classes_and_attributes(name):
    def content(item):
        values = list(item.values)
        if item.kind == r_objects.Kind.LIST:
            values = list(map(content, values))
        elif item.kind == r_objects.Kind.DOUBLE:
            values = np.array(values, float).tobytes()
        return item.kind, values, {key: content(value) for key, value in item.attributes.items()}

    tag(FILES / name, "t.rds")
    (_, columns, about), (_, again, now) = (
        content(r_objects.load(Path(p))) for p in (FILES / name, "t.rds")
    )
    assert now["names"][1].pop() == "separated"
    assert (again[:-1], now, np.flatnonzero(again[-1][1]).tolist()) == (columns, about, [1])
