"""JSON, columns of lists, formats that are not CSV, and files that inflate."""

import gzip
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from sepgpu.data import limits
from sepgpu.data.arrays import to_dataset
from sepgpu.data.readers import text
from sepgpu.data.sources import load
from sepgpu.errors import InputError

pytestmark = pytest.mark.smoke


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(path, **options)

    return read


def test_embeddings_are_the_same_in_every_form(faults, read):
    lines = (faults / "embedding.jsonl").read_text()
    records = [json.loads(line) for line in lines.splitlines()]
    plain = to_dataset([r["embedding"] for r in records], [r["label"] for r in records])
    pd.DataFrame(records).to_parquet(parquet := Path(read(lines).origin).with_name("p"))
    for data in (
        read(lines),
        read(lines.encode("utf-16")),
        read(gzip.compress(lines.encode())),
        read(json.dumps(records, indent=1)),
        load(parquet),
        to_dataset(pd.read_parquet(parquet)),
        to_dataset(pl.DataFrame(records)),
        to_dataset(pl.DataFrame(records).cast({"embedding": pl.Array(pl.Float32, 8)})),
    ):
        assert (data.fingerprint, data.columns[7]) == (plain.fingerprint, "embedding[7]")
    assert load(faults / "embedding.parquet").columns[0] == "embedding[0]"


def test_json_is_exact_and_may_have_gaps(read):
    content = f'{{"v": [{2**60 + 1}, 2], "y": "a"}}\n\n{{"y": "b"}}\n{{"y": "b", "v": [3, 4]}}'
    assert read(content, drop_missing=True).X.tolist() == [[2**60 + 1, 2], [3, 4]]
    with pytest.raises(InputError, match=r"row 1 \(line 3\), column 'v' is missing"):
        read(content)


def test_an_integer_in_a_list_is_not_rounded(read):
    content = f'{{"v": [{2**60 + 1}, 0.5], "y": "a"}}\n{{"y": "b", "v": [3, 4]}}'
    with pytest.raises(InputError, match=r"row 0 \(line 1\), column 'v'.*rounded"):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"x": 1, "y": 0}\n{"x": 1e-400, "y": 1}', r"row 1 \(line 2\), column 'x'.*too small"),
        ('{"x": [1, 2], "y": 0}\n{"x": [1, 1e-400], "y": 1}', r"row 1 \(line 2\).*too small"),
        ("0 1:1\n1 1:2 7:1e-400 # 1e-999\n", "line 2, feature 7: '1e-400'.*too small"),
        ('{"x": [1], "y": 0}\n{"x": [1, 2], "y": 1}', "row 1 .* is a list of 2, and row 0 has 1"),
        ('{"x": [[1]], "y": 0}\n{"x": [[2]], "y": 1}', "lists within a list"),
        ('{"x": ["a"], "y": 0}\n{"x": ["b"], "y": 1}', "no list of numbers"),
        ('{"x": {"a": 1}, "y": 0}\n{"x": {"a": 2}, "y": 1}', "is a dict"),
        ('{"x": 1, "y": 0}\n{"x": 1,', "line 2 is not a whole JSON record"),
        ('{"x": 1, "y": 0}\n[1, 2]', "row 1 is not a JSON object"),
        ('{"x": [1, 2], "y": [0, 1]}', "one JSON object"),
        ('{\n "x": [1, 2],\n "y": [0, 1]\n}', "line 1 is not a whole JSON record"),
        ("[[1, 2, 0],\n [3, 4, 1]]", "JSON that is not"),
        ("[1, 2, 0]\n[3, 4, 1]\n", "JSON that is not"),
        ("{'x': 1, 'y': 0}\n{'x': 1, 'y': 1}\n", "Python's notation"),
        ("(1, 2, 0)\n(1, 4, 1)\n", "bracketed"),
        ('<?xml version="1.0"?>\n<a>1,2</a>\n', "XML"),
        ("<rows>\n<row>1,2</row>\n<row>1,3</row>\n</rows>", "XML"),
        ("<table>\n<tr><td>1,2</td></tr>\n</table>", "HTML"),
        ("% note\n@RELATION r\n@ATTRIBUTE x REAL\n@DATA\n1,a\n2,b\n", "ARFF"),
        ("- x: 1\n  y: a\n- x: 2\n  y: b\n", "YAML"),
        ("x: [1, 2]\ny: [0, 1]\n", "YAML"),
        ("-- dump\nINSERT INTO t VALUES (1,0);\nINSERT INTO t VALUES (2,1);\n", "SQL"),
        ("| x | y |\n|--:|:--|\n| 1 | a |\n| 2 | b |\n", "Markdown"),
        (" x | y\n---+---\n 1 | a\n 2 | b\n", "Markdown"),
        ("{\\rtf1\\ansi\nx,y\\\n1,a\\\n2,b}", "RTF"),
        ("```\nx,y\n1,a\n```", "code fence"),
        ("%PDF-1.4\n1 0 obj\n2 0 obj\n", "PDF"),
        ("[a]\nx = 1\ny = 0\n", "TOML"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 2 1\n", "Matrix Market"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "<OPEN>\t<UP>\n1\t0\n2\t1\n",
        "[mg],[ill]\n1,0\n2,1\n",
        "Title: doses\nDate: today\nx,y\n1,0\n2,1\n",
        "page,x,y\n<b>a</b>,1,0\nINSERT INTO t,2,1\n",
    ],
)
def test_tables_that_look_like_other_formats(read, content):
    data = read(content, drop=["page"] if "page" in content else [])
    assert data.X.tolist() == [[1], [2]]


def test_the_faulty_tables(faults, tmp_path):
    written = load(faults / "r_row_names.csv")
    assert (written.columns, written.names_of([2, 0])) == (("age", "weight"), ["34", "12"])
    assert load(faults / "r_write_table.txt").fingerprint == written.fingerprint
    frame = pd.read_csv(faults / "r_row_names.csv")
    assert to_dataset(frame).fingerprint == written.fingerprint
    book = openpyxl.Workbook()
    for row in [[None, *frame.columns[1:]], *frame.to_numpy().tolist()]:
        book.active.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    assert load(tmp_path / "a.xlsx").names_of(np.array([1])) == ["15"]
    assert load(faults / "labels_column.csv").columns == ("f0", "f1")
    with pytest.raises(InputError, match=r"row 1 \(line 3\), column 'x': '1e-400'"):
        load(faults / "underflow.csv")


@pytest.mark.parametrize(
    ("unit", "message"),
    [
        (b"1,2,0\n", "GB of memory"),
        (b"0.123456789012345," * 500 + b"0\n", "GB of memory"),
        (b"1" + b"".join(b" %d:1" % j for j in range(1, 900)) + b"\n", "GB of memory"),
        (b"\n", "rows, and the limit is"),
        (b"1,", "a line of over"),
    ],
    ids=["rows", "wide", "svmlight", "blank", "endless"],
)
def test_a_file_that_inflates_is_refused_from_its_start(read, monkeypatch, unit, message):
    monkeypatch.setattr(limits, "available_memory", lambda: 10**9)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 21)
    monkeypatch.setattr(text, "_TELLING_BYTES", 1 << 27 if unit == b"1," else 1 << 25)
    member = gzip.compress(unit * (10**7 // len(unit)))
    with pytest.raises(InputError, match=message):
        read(member * 300 + b"never reached")
