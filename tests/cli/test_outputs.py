"""No output lands on an input or on another output, and a failed write costs nothing else."""

import json
import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sepgpu import files

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 4, 4), np.uint8)
LABELS = np.repeat(np.arange(2, dtype=np.uint8), 12)
QUICK = "--components 1 --sweep 0"
SAVING = ["--json", "saved.json", "--certificates", "new"]
needs_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def data(run, monkeypatch, tmp_path):
    """The same images in each way that a command can find them."""
    for name in ("HOME", "XDG_CACHE_HOME", "KERAS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("SEPGPU_MNIST", "~/d.npz")
    np.savez("d.npz", X=PIXELS, y=LABELS)
    for folder in ("idx", "c", "sepgpu", "photos/0", "photos/1"):
        Path(folder).mkdir(parents=True)
    shutil.copy("d.npz", "sepgpu/mnist.npz")
    shutil.copy("d.npz", "sepgpu/1-0.json")
    os.link("d.npz", "hard")
    Path("soft").symlink_to("d.npz")
    Path("c/1-0.json").symlink_to("../r.json")
    images = struct.pack(">4I", 0x803, 24, 4, 4) + PIXELS.tobytes()
    Path("idx/images-idx3").write_bytes(images)
    Path("idx/labels-idx1").write_bytes(struct.pack(">2I", 0x801, 24) + LABELS.tobytes())
    for row, (image, label) in enumerate(zip(PIXELS, LABELS, strict=True)):
        Image.fromarray(image).save(f"photos/{label}/{row}.png")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "command",
    [
        "bench --json d.npz",
        "bench --data mnist --report sepgpu/mnist.npz",
        "parts --json d.npz",
        "suite --json d.npz",
        "bench --data d.npz --json hard",
        "bench --data d.npz --json soft",
        "bench --data soft --json d.npz",
        "bench --data ~/d.npz --json d.npz",
        "bench --data d.npz --json ~/d.npz",
        "bench --data photos --json photos/0/3.png",
        "bench --data idx --json idx/labels-idx1",
        "bench --data idx/images-idx3 --json idx/labels-idx1",
        "bench --data d.npz --json out --report ./out",
        "bench --data d.npz --json out --certificates out",
        "bench --data d.npz --json out --report out/page.html",
        "bench --data d.npz --json new/1-0.json --certificates new",
        "bench --data d.npz --json r.json --certificates c",
        "bench --data sepgpu/1-0.json --certificates sepgpu",
        "check d.npz --json new/1-0.json --certificates new",
        "parts --data d.npz --out new --report new/scree.png",
        "parts --data d.npz --cut photos/0/3.png --json photos/0/3.png",
        "parts --data photos --out photos/figures",
    ],
)
def test_a_place_that_is_taken_is_refused(run, command):
    before = snapshot()
    done = run(*command.split())
    assert (done.status, done.out, snapshot()) == (2, "", before)
    assert "cannot write" in done.err


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("check d.npz --report r.tex", "--tables DIR"),
        ("check d.npz --report r.PDF", "print"),
        ("check d.npz --report r.json", "--json r.json"),
        ("check d.npz --json r.csv", "name it r.json"),
        ("check d.npz --json r.json.gz", "name it r.json"),
        ("check d.npz --certificates proofs.zip", "name it proofs"),
        ("bench --data d.npz --json r.html", "--report r.html"),
        ("probe d.npz --report r.md", "name it r.html"),
        ("parts --data d.npz --out figure.png", "name it figure"),
        ("suite --json r.xlsx", "name it r.json"),
        ("model d.npz y~x --report r.docx", "name it r.html"),
        ("report d.npz --report r.txt", "name it r.html"),
        ("report d.npz --tables t.tex", "name it t"),
    ],
)
def test_a_name_that_promises_another_format_is_refused(run, command, advice):
    before = snapshot()
    done = run(*command.split())
    assert (done.status, done.out, snapshot()) == (2, "", before)
    assert advice in " ".join(done.err.split())


@pytest.mark.parametrize(
    "names", ["out page proofs.v2", "r.JSON r.htm run-0.5", "r.txt r.2024 old.json"]
)
def test_a_name_that_promises_nothing_else_is_kept(run, names):
    Path("old.json").mkdir()
    results, page, folder = names.split()
    done = run("check", "d.npz", "--json", results, "--report", page, "--certificates", folder)
    assert (done.status, Path(page).is_file(), Path(folder).is_dir()) == (0, True, True)
    assert json.loads(Path(results).read_text())["command"] == "check"


def test_results_may_lie_among_certificates_and_among_the_data(run):
    for _ in range(2):
        saving = ["--json", "new/results.json", "--certificates", "new"]
        done = run("bench", "--data", "photos", *saving, "--report", "photos/page.html")
        assert done.status == 0


@pytest.mark.parametrize("option", ["--json", "--report", "--certificates"])
@pytest.mark.parametrize("place", ["/proc/out", "d.npz/out", "a/b/" + "x" * 300, "loop"])
def test_an_unwritable_place_is_found_before_the_run(run, option, place):
    if place.startswith("/proc") and not Path("/proc").is_dir():
        pytest.skip("there is no /proc")
    Path("loop").symlink_to("loop")
    before = snapshot()
    done = run("bench", "--data", "d.npz", option, place)
    assert (done.status, snapshot()) == (2, before)
    assert done.err.startswith(f"error: cannot write {place}: ")


@pytest.mark.slow
@needs_full
@pytest.mark.parametrize(
    ("command", "printed"),
    [("bench --data", "1 problem"), ("check", "1 vs 0"), (f"parts {QUICK} --data", "Table 1")],
)
def test_a_failed_write_costs_nothing_else(run, command, printed):
    done = run(*command.split(), "d.npz", "--json", "/dev/full", "--report", "page.html")
    assert (done.status, printed in done.out, Path("page.html").is_file()) == (2, True, True)
    assert "error: cannot write /dev/full: No space left" in done.err


@needs_full
def test_a_failed_page_leaves_the_tables(run):
    assert run("check", "d.npz", "--json", "saved.json").status == 0
    done = run("report", "saved.json", "--report", "/dev/full", "--tables", "t")
    assert (done.status, "/dev/full" in done.err, Path("t/tables.md").is_file()) == (2, True, True)


def test_a_certificate_that_was_not_saved_is_not_named_in_the_results(run):
    Path("new/1-0.json").mkdir(parents=True)
    done = run("bench", "--data", "d.npz", "--one-vs-rest", "--all-pairs", *SAVING)
    assert (done.status, "cannot write new/1-0.json" in done.err) == (2, True)
    problems = json.loads(Path("saved.json").read_text())["problems"]
    assert [p["certificate"] for p in problems] == [None, "0-rest.json", "1-rest.json"]


def test_a_pipe_is_not_opened_before_its_time():
    os.mkfifo("pipe")
    files.require_writable(Path("pipe"))


@pytest.mark.slow
def test_a_second_run_replaces_the_figures_and_nothing_else(run):
    command = ["parts", "--data", "d.npz", *QUICK.split(), "--out", "out", "--cut"]
    assert run(*command, "top-bottom").status == 0
    shutil.copy("out/weights-01-top-bottom.png", "out/weights-01-top-bottom-kept.png")
    for name in ("angles.png", "mine.png"):
        shutil.copy("photos/0/3.png", f"out/{name}")
    done = run(*command, "left-right")
    names = {path.name for path in Path("out").iterdir()}
    assert {name for name in names if "top-bottom" in name} == {"weights-01-top-bottom-kept.png"}
    assert {"angles.png", "mine.png", "weights-01-left-right.png"} < names
    assert "Not from this run, and left in out: angles.png." in done.err
