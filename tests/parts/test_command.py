import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from sepgpu.cli import app
from sepgpu.errors import InputError
from sepgpu.report import parts_figures, parts_tables

LABELS = ["../x", "[red]", r"$\x$ <script>", "_猫"]


def parts(*words):
    result = CliRunner().invoke(app, ["parts", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def data(tmp_path, draw):
    np.savez(tmp_path / "images.npz", X=draw(160).reshape(160, 36), y=np.tile(LABELS, 40))
    return tmp_path / "images.npz"


def test_the_default_run_reproduces_the_essay(shared, mnist_file, tmp_path, monkeypatch):
    monkeypatch.setenv("SEPGPU_MNIST", str(mnist_file))
    text = parts("--json", tmp_path / "out.json")
    for ours, theirs in [("54.59", "54.79"), *[(n, n) for n in ("53.76", "53.91", "52.43")]]:
        assert f"{ours}% {theirs}%" in " ".join(text.split())
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    reference = json.loads((shared / "reference" / "essay_results.json").read_text())["results"]
    for result, expected in zip(results, reference, strict=True):
        assert (result["cut"], result["class"]) == (expected.pop("cut"), expected.pop("class"))
        for field, value in expected.items():
            np.testing.assert_allclose(result[field], value, atol=1e-4, rtol=0)


def test_everything_is_drawn_from_the_saved_json_and_labels_stay_text(data, tmp_path):
    saved, out = tmp_path / "out.json", tmp_path / "deep" / "figures"
    text = parts(
        *("--data", data, "--cut", "sweep:2", "--components", 2, "--sweep", 4, "--resamples", 9),
        *("--method", "kernel-pca", "--json", saved),
    )
    assert all(label in text for label in LABELS)
    assert "essay" not in text
    document = json.loads(saved.read_text())
    assert (document["format"], document["command"], document["data"]["rows"]) == (1, "parts", 160)
    for table in [*parts_tables.tables(document), *parts_tables.class_tables(document, "../x")]:
        assert {len(row) for row in table.rows} == {len(table.header)}
    count = parts_figures.save(document, out)
    written = list(tmp_path.rglob("*.png"))
    assert len(written) == count == 15 + 2 * len(LABELS)
    assert {path.parent for path in written} == {out}


def test_a_folder_of_colour_images(tmp_path, draw):
    (tmp_path / "in" / "cats").mkdir(parents=True)
    for i, image in enumerate((draw(12, (6, 10, 3)) * 20 + 128).clip(0, 255).astype(np.uint8)):
        Image.fromarray(image).save(tmp_path / "in" / "cats" / f"{i}.png")
    words = ("--components", 1, "--sweep", 0, "--cut", "left-right", "--out", tmp_path / "out")
    assert "12 images of 6×10×3 in 1 class" in parts("--data", tmp_path / "in", *words)
    assert (tmp_path / "out" / "class-00-cats-reconstructions.png").is_file()


def test_rows_are_used_in_their_order_and_per_class_draws_that_many(data, tmp_path, draw, run):
    rows, saved = np.arange(156, -1, -4), tmp_path / "out.json"
    np.savetxt(tmp_path / "rows.txt", rows, "%d")
    common = (
        "--data",
        data,
        "--json",
        saved,
        "--cut",
        "top-bottom",
        "--components",
        3,
        "--sweep",
        0,
    )
    parts(*common, "--rows", tmp_path / "rows.txt")
    [result] = json.loads(saved.read_text())["results"]
    assert (result["class"], result["r2"]) == ("../x", run([draw(160)[rows]])[0]["r2"])
    parts(*common, "--per-class", 25)
    assert [r["images"] for r in json.loads(saved.read_text())["results"]] == [25] * 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--per-class 0", "positive number"),
        ("--per-class 9", "too few images"),
        ("--per-class 20 --rows rows.txt", "give one"),
        ("--components 0", "at least 1"),
        ("--resamples 1", "no interval"),
        ("--method svm", "unknown method"),
        ("--shape 5x7", "does not fit rows of 36"),
        ("--shape wide", "bad --shape"),
        ("--out images.npz", "not a folder"),
    ],
)
def test_bad_options_are_refused(words, message, data, monkeypatch):
    monkeypatch.chdir(data.parent)
    with pytest.raises(InputError, match=message):
        parts("--data", data, *words.split())


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("1\n160", "line 2.* 0 to 159"),
        ("-1", "line 1"),
        ("3\n\n3", "line 3.* once"),
        ("", "no rows"),
    ],
)
def test_bad_row_lists_are_refused(lines, message, data, tmp_path):
    (tmp_path / "rows.txt").write_text(lines)
    with pytest.raises(InputError, match=message):
        parts("--data", data, "--rows", tmp_path / "rows.txt")


def test_a_plain_run_loads_no_plotting_and_leaves_gpu_memory_to_share(data, monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    script = f"""
import os, sys
from sepgpu.cli import app
assert not {{"jax", "numpy"}} & set(sys.modules)
app(["parts", "--data", {str(data)!r}], standalone_mode=False)
assert not {{"sklearn", "matplotlib", "optax"}} & set(sys.modules)
assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
