import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from sepgpu.errors import InputError

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("name", "table"),
    [("check", "Separable pairs"), ("bench", "Seconds for each pair"), ("parts", "95% interval")],
)
def test_format_1_stays_readable(command, tmp_path, name, table):
    """The stored files stand for those that users keep: never regenerate them."""
    path, page = STORED / f"{name}.json", tmp_path / "page.html"
    assert command("report", path, "--report", page, "--tables", tmp_path) == 0
    for output in (page, tmp_path / "tables.md"):
        assert table in output.read_text("utf-8")
    assert not pd.read_csv(next(tmp_path.glob("01-*.csv"))).select_dtypes("number").empty


def test_reports_import_no_jax():
    modules = "document, evidence, exports, page, parts_figures, parts_screen, screen"
    script = f"import sys; from sepgpu.report import {modules}; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


@pytest.mark.parametrize("name", ["check", "images", "bench", "parts"])
def test_saved_results_make_the_same_page(command, folder, tmp_path, name):
    assert command("report", shutil.copy(folder / f"{name}.json", tmp_path / "saved.json")) == 0
    assert (tmp_path / "saved.html").read_bytes() == (folder / f"{name}.html").read_bytes()


def test_tables_alone_make_no_page(command, folder, saved, tmp_path):
    command("report", shutil.copy(folder / "bench.json", tmp_path), "--tables", tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert {"tables.md", "tables.tex", "02-seconds-for-each-pair.csv"} < names
    assert "bench.html" not in names
    frame = pd.read_csv(tmp_path / "problems.csv")
    assert frame["seconds"].tolist() == [entry["seconds"] for entry in saved("bench")["problems"]]
    assert "'=1+1" in set(frame["positive"])


@pytest.mark.parametrize(
    ("name", "options"),
    [("r.html", []), ("r.json", ["--report", "./r.json"]), ("tables.md", ["--tables", "."])],
)
def test_no_output_overwrites_the_input(command, folder, tmp_path, monkeypatch, name, options):
    monkeypatch.chdir(tmp_path)
    shutil.copy(folder / "check.json", name)
    with pytest.raises(InputError, match="also uses that file"):
        command("report", name, *options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [
        (folder / "check.json").read_bytes()
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not JSON"),
        ("[1]", "holds no results"),
        ('{"format": 1, "verdict": "separable"}', "holds no results"),
        ('{"format": 2}', "upgrade"),
        ('{"format": 1, "command": "check", "problems": []}', "no problems"),
        ('{"format": 1, "command": "check", "problems": [{"verdict": "maybe"}]}', "unknown"),
        ('{"format": 1, "command": "parts", "results": [{}]}', "'class' is missing"),
    ],
)
def test_other_files_are_refused(command, tmp_path, content, message):
    (tmp_path / "r.json").write_text(content)
    with pytest.raises(InputError, match=message):
        command("report", tmp_path / "r.json")
    assert not (tmp_path / "r.html").exists()


@pytest.mark.parametrize("field", ["data", "problems", "seconds", "phases", "machine", "peers"])
@pytest.mark.parametrize("value", [None, "x", [[]], {"a": "x"}])
def test_a_field_of_the_wrong_kind_is_refused(command, saved, tmp_path, field, value):
    (tmp_path / "r.json").write_text(json.dumps(saved("bench") | {field: value}))
    with pytest.raises(InputError, match="is damaged"):
        command("report", tmp_path / "r.json")
