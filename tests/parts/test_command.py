import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from sepgpu.cli import application
from sepgpu.data import sources
from sepgpu.errors import InputError
from sepgpu.parts import drawing, gallery, tables
from sepgpu.report.saved import read

LABELS = ["../x", "[red]", r"$\x$ <script>", "_猫"]


def parts(*words):
    result = CliRunner().invoke(application(), ["parts", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def data(tmp_path, draw):
    np.savez(tmp_path / "images.npz", X=draw(160).reshape(160, 36), y=np.tile(LABELS, 40))
    return tmp_path / "images.npz"


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_a_busy_worker(data):
    # A shell's background job ignores SIGINT, and so would its children.
    program = """if True:
        import signal
        from sepgpu.cli import main
        from sepgpu.parts import inference

        def replicates(*arguments, real=inference.replicates):
            print("busy", flush=True)
            return real(*arguments)

        inference.replicates = replicates
        signal.signal(signal.SIGINT, signal.default_int_handler)
        main()
    """
    words = [sys.executable, "-c", program, "parts", "--data", data, "--resamples", "10000000"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"busy")
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=5)[1]
        finally:
            process.kill()
    assert (process.returncode, b"Traceback" in errors) == (130, False)


@pytest.mark.smoke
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


@pytest.mark.colab
def test_everything_is_drawn_from_the_saved_json_and_labels_stay_text(data, tmp_path):
    saved = tmp_path / "out.json"
    text = parts(
        *("--data", data, "--cut", "sweep:2", "--components", 2, "--sweep", 4, "--resamples", 9),
        *("--method", "kernel-pca", "--json", saved),
    )
    assert all(label in text for label in LABELS)
    assert "essay" not in text
    document = read(saved)
    assert (document.format, document.command, document.data.rows) == (1, "parts", 160)
    for table in [*tables.overall(document), *tables.of_class(document, "../x")]:
        assert {len(row) for row in table.rows} == {len(table.header)}
    names = dict(gallery.drawn(document))
    assert len(names) == 15 + 2 * len(LABELS)
    assert all(map(gallery.is_figure_name, names))


@pytest.mark.colab
def test_a_folder_of_colour_images(tmp_path, draw):
    (tmp_path / "in" / "cats").mkdir(parents=True)
    for i, image in enumerate((draw(12, (6, 10, 3)) * 20 + 128).clip(0, 255).astype(np.uint8)):
        Image.fromarray(image).save(tmp_path / "in" / "cats" / f"{i}.png")
    words = ("--components", 1, "--sweep", 0, "--cut", "left-right", "--out", tmp_path / "out")
    assert "12 images of 6×10×3 in 1 class" in parts("--data", tmp_path / "in", *words)
    assert (tmp_path / "out" / "class-00-cats-reconstructions.png").is_file()


@pytest.mark.colab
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
    assert (result["class"], result["r2"]) == ("../x", run([draw(160)[rows]])[0].r2)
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
        ("--shape 1x6x6", "channels first.*moveaxis"),
        ("--shape wide", "bad --shape"),
        ("--out images.npz", "also uses that file"),
        ("--out images.npz/figures", "Not a directory"),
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


@pytest.mark.colab
def test_a_plain_run_loads_no_plotting_and_leaves_gpu_memory_to_share(data, monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    script = f"""
import os, sys
from sepgpu.cli import application
assert not {{"jax", "numpy"}} & set(sys.modules)
application(["parts"])(["parts", "--data", {str(data)!r}], standalone_mode=False)
assert not {{"sklearn", "matplotlib", "optax"}} & set(sys.modules)
import sepgpu.report.page
assert not {{"cvxpy", "sepgpu.engine.separability"}} & set(sys.modules)
assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


QUICK = ("--components", 1, "--sweep", 0, "--cut", "top-bottom")


@pytest.mark.parametrize("source", ["x.npz", "splits.npz", "x.npy", "flat"])
def test_images_without_labels_are_one_class(source, tmp_path, draw):
    images = (draw(12) * 20 + 128).clip(0, 255).astype(np.uint8)
    np.savez(tmp_path / "x.npz", X=images)
    np.savez(tmp_path / "splits.npz", x_train=images[:8], x_test=images[8:])
    np.save(tmp_path / "x.npy", images.reshape(12, 36))
    (tmp_path / "flat").mkdir()
    for i, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / "flat" / f"{i}.png")
    assert "12 images of 6×6 in 1 class;" in parts("--data", tmp_path / source, *QUICK)
    with pytest.raises(InputError, match=r"it holds (X|x_train, x_test):|no labels|each class"):
        sources.load(tmp_path / source)


def test_every_option_that_a_reader_recommends_exists_and_is_documented():
    def named(text):
        return set(re.findall(r"--[a-z][a-z-]+", text))

    readers = "".join(p.read_text("utf-8") for p in Path(sources.__file__).parent.glob("*.py"))
    manual = (Path(__file__).parents[2] / "docs" / "parts.md").read_text("utf-8")
    assert {"--drop", "--sheet"} < named(readers) <= named(parts("--help"))
    assert named(parts("--help")) - {"--help"} <= named(manual)


def test_reading_options_apply_and_their_notices_are_saved(tmp_path, draw):
    table = np.c_[np.arange(13), draw(13).reshape(13, 36).round(3), np.zeros(13)]
    table[4, 9] = np.nan
    header = ",".join(["id", *(f"p{j}" for j in range(36)), "label"])
    np.savetxt(tmp_path / "t.csv", table, "%g", ",", header=header, comments="")
    common = ("--data", tmp_path / "t.csv", "--drop", "id", "--drop-missing", *QUICK)
    assert "12 images of 6×6" in parts(*common, "--json", tmp_path / "out.json")
    document = json.loads((tmp_path / "out.json").read_text())
    assert any("Dropped 1 incomplete row" in notice for notice in document["data"]["notices"])
    assert "jax" in document["machine"]["versions"]
    with pytest.raises(InputError, match="renumbers"):
        parts(*common, "--rows", tmp_path / "rows.txt")


def test_channels_first_are_refused_whatever_shape_is_given(tmp_path, draw):
    np.save(tmp_path / "x.npy", draw(12, (3, 6, 6)))
    for words in ([], ["--shape", "6x6x3"]):
        with pytest.raises(InputError, match="3×6×6 have their channels first"):
            parts("--data", tmp_path / "x.npy", *words)


@pytest.mark.colab
def test_a_small_class_does_not_shorten_the_others_sweep(tmp_path, draw):
    np.savez(tmp_path / "x.npz", X=draw(52), y=["few"] * 12 + ["many"] * 40)
    text = parts("--data", tmp_path / "x.npz", *QUICK, "--sweep", 10).partition("Stability")[2]
    assert "k = 10" in text
    assert re.search(r"few +([\d.]+ +){3}–", text)
    assert re.search(r"many( +[\d.]+){4}", text)


def test_negative_weights_are_drawn_as_solidly_as_positive_ones():
    images = [drawing.signed(np.full((4, 4), level)) for level in (0.0, 1.0)]
    canvas = drawing.sheet("", ["", ""], [("", images, None)], True).axes[0].images[0].get_array()
    colours, areas = np.unique(np.reshape(canvas, (-1, 3)), axis=0, return_counts=True)
    assert len(colours) == 3  # blue, red and the white between
    assert areas[0] == areas[1]


@pytest.mark.colab
def test_cuts_without_a_table_of_their_own_are_mentioned(data):
    text = parts("--data", data, "--cut", "sweep:6", "--components", 1, "--sweep", 0)
    assert "--report and --json give each of the 6 cuts" in text


def test_figures_need_neither_colour_nor_every_glyph():
    styles = [drawing.line_style(i) for i in range(20)]
    assert len({(style["marker"], style["linestyle"]) for style in styles}) == 20
    assert drawing.text("é猫") == r"é\u732b"
