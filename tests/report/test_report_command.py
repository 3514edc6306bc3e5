import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pandas as pd
import pytest

from sepgpu import files
from sepgpu.errors import InputError
from sepgpu.report import exports, page, screen
from sepgpu.report.saved import read
from sepgpu.report.schema import Document

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("name", "table"),
    [("check", "Separable pairs"), ("bench", "Seconds for each pair"), ("parts", "95% interval")],
)
def test_format_1_stays_readable(command, tmp_path, name, table):
    """The stored files stand for those that users keep: never regenerate them."""
    path, html = STORED / f"{name}.json", tmp_path / "page.html"
    assert command("report", path, "--report", html, "--tables", tmp_path) == 0
    for output in (html, tmp_path / "tables.md"):
        assert table in output.read_text("utf-8")
    assert not pd.read_csv(next(tmp_path.glob("01-*.csv"))).select_dtypes("number").empty


def test_reports_import_no_jax():
    script = """
import sys
from sepgpu.parts import figures
from sepgpu.report import exports, page, saved, screen
assert "sepgpu.engine.pipeline" not in sys.modules
from sepgpu.report import document, evidence
assert "jax" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


@pytest.mark.smoke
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
        ('{"format": 1, "command": "check", "problems": []}', "Expected `array` of length >= 1"),
        ('{"format": 1, "command": "check", "problems": [{"verdict": "maybe"}]}', "'maybe' - at"),
        ('{"format": 1, "command": "parts", "results": [{}]}', "missing required field"),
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
    with pytest.raises(InputError, match=rf"is damaged .* at `\$\.{field}"):
        command("report", tmp_path / "r.json")


@pytest.mark.parametrize("name", ["check", "bench", "parts"])
def test_stored_results_lose_no_field_in_the_schema(name):
    written = json.loads(msgspec.json.encode(read(STORED / f"{name}.json")))
    for entry in written.get("problems", ()):
        assert entry.pop("kind") == ("rest" if entry["negative"] is None else "pair")
        assert entry.pop("notes") == []
    assert written == json.loads((STORED / f"{name}.json").read_text())


@pytest.mark.parametrize("text", ["é猫🙂", '\\xe9 \\é "\0" \\U0001f642', "stray\udcff"])
def test_any_name_is_saved_in_ascii(tmp_path, text):
    document = read(STORED / "check.json")
    document.data.name = text
    files.write_json(tmp_path / "r.json", document)
    assert (tmp_path / "r.json").read_bytes().isascii()
    assert read(tmp_path / "r.json") == document


def places(value, path=()):
    """The path of every field, and of the first item of every list."""
    items = value.items() if isinstance(value, dict) else ()
    if isinstance(value, list):
        items = enumerate(value[:1])
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


def damaged(content):
    """The content with each field in turn removed, or replaced."""
    for *parents, key in places(content):
        for value in (..., None, "x", -1, 0, float("nan"), []):
            parent = edited = copy.deepcopy(content)
            for step in parents:
                parent = parent[step]
            if value is ...:
                del parent[key]
            else:
                parent[key] = value
            yield edited


@pytest.mark.parametrize("name", ["check", "bench", "parts"])
def test_whatever_the_schema_accepts_can_be_shown(name, tmp_path, monkeypatch):
    templates = page._templates()
    monkeypatch.setattr(page, "_templates", lambda: templates)
    monkeypatch.setattr(screen.terminal, "say", lambda *_: None)
    monkeypatch.setattr(screen.terminal, "table", lambda table: table.texts)
    for content in damaged(json.loads((STORED / f"{name}.json").read_text())):
        (tmp_path / "r.json").write_text(json.dumps(content))
        try:
            document = read(tmp_path / "r.json")
        except InputError:
            continue
        exports.render(document)
        if isinstance(document, Document):
            page.render(document)
            screen.show(document)


@pytest.mark.parametrize(
    ("name", "old", "new", "place"),
    [
        ("check", '"positive": "a"', '"positive": "z"', "$.problems[0].positive"),
        ("check", '"labels": ["b", "a"]', '"labels": ["b"]', "$.problems[0].core.labels"),
        ("bench", '"counts": [6, 6, 6]', '"counts": [6]', "$.data.splits[0].counts"),
        ("parts", '"data": "eAEBMADP', '"data": "AAAA', "$.results[0].pictures.originals.data"),
    ],
)
def test_fields_that_disagree_are_named(tmp_path, name, old, new, place):
    text = json.dumps(json.loads((STORED / f"{name}.json").read_text()))
    (tmp_path / "r.json").write_text(text.replace(old, new, 1))
    with pytest.raises(InputError) as error:
        read(tmp_path / "r.json")
    assert f"at `{place}`" in str(error.value)
