import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import excerpts
import numpy as np
import planted
import psutil
import pytest

from sepgpu.bench import paper


def keras_file(classes=4, each=40, d=3, spread=0.4):
    X, y = planted.blobs(np.random.default_rng(0), classes, each, d, spread)
    test = np.arange(len(y)) % 4 == 0
    np.savez("d.npz", x_train=X[~test], y_train=y[~test], x_test=X[test], y_test=y[test])
    return "d.npz"


def paper_s_verdicts(path):
    with path.open() as file:
        return {tuple(row[:4]) for row in list(csv.reader(file))[1:]}


def test_all_165_verdicts_are_the_paper_s(run, mnist_file, pytestconfig):
    saving = ["--json", "r.json", "--certificates", "c"]
    done = run("bench", "--all-pairs", "--one-vs-rest", "--data", mnist_file, *saving)
    assert done.status == 0
    problems = json.loads(Path("r.json").read_text())["problems"]
    expected = paper_s_verdicts(Path(paper.__file__).with_name("paper_results.csv"))
    ours = {(p["split"], p["positive"], p["negative"] or "rest", p["verdict"]) for p in problems}
    assert (len(ours), ours) == (165, expected)
    assert "agrees on 165 of 165. The paper agrees on 165 of 165" in done.text
    assert all(f"Table {number}." in done.out for number in range(1, 10))
    assert max(map(len, done.out.splitlines())) <= 80
    assert "165 of 165 certificates verified" in run("verify", mnist_file, "c").out
    passages = excerpts.after("console", (pytestconfig.rootpath / "README.md").read_text("utf-8"))
    assert passages
    assert [passage for passage in passages if passage not in done.out] == []


def test_the_shipped_verdicts_are_the_reference_s(shared):
    shipped = paper_s_verdicts(Path(paper.__file__).with_name("paper_results.csv"))
    assert shipped == paper_s_verdicts(shared / "reference" / "paper_results.csv")


@pytest.mark.slow
def test_differing_from_the_paper_exits_1(run, mnist_file, monkeypatch):
    wrong = dict.fromkeys(paper.published(), paper.Published("not_separable", 1.0, None))
    monkeypatch.setattr(paper, "published", lambda: wrong)
    done = run("bench", "--split", "test", "--data", mnist_file)
    assert (done.status, "DIFFERENT FROM THE PAPER" in done.out) == (1, True)


def test_without_mnist_it_runs_on_the_sample_and_says_so(run, monkeypatch, tmp_path):
    monkeypatch.setenv("SEPGPU_MNIST", "")
    for name in ("XDG_CACHE_HOME", "KERAS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    done = run("bench", "--all-pairs", "--certificates", "c")
    assert (done.status, "NOT THE FULL MNIST" in done.err) == (0, True)
    assert "45 problems: 45 separable" in done.out
    assert "paper" not in done.out
    assert run("bench", "--data", "mnist").status == 2
    assert run("verify", "mnist-sample", "c").status == 0


@pytest.mark.slow
def test_peers_and_warm_times(run):
    peers = ["--peer", "highs", "--peer", "clarabel", "--warm"]
    done = run("bench", "--data", keras_file(), *peers, "--json", "r.json")
    saved = json.loads(Path("r.json").read_text())
    assert [p["split"] for p in saved["problems"][::6]] == ["train", "test", "combined"]
    assert len({p["verdict"] for p in saved["problems"]}) == 2
    assert done.text.count("sepgpu's warm time. It agrees on 18 of 18.") == 2
    assert saved["cold_seconds"] > saved["seconds"]


def test_a_split_with_one_class_is_left_out_unless_asked_for(run):
    np.savez("d.npz", x_train=[[0], [1]], y_train=[0, 1], x_test=[[2]], y_test=[1])
    done = run("bench", "--data", "d.npz")
    assert (done.status, "2 problems" in done.out, "one class" in done.err) == (0, True, True)
    assert run("bench", "--data", "d.npz", "--split", "test").status == 2


def test_bench_never_resumes(run):
    arguments = ["bench", "--data", keras_file(), "--certificates", "c"]
    assert run(*arguments).status == 0
    assert "18 undecided" in run(*arguments, "--time-limit", 0).text


@pytest.mark.slow
def test_a_closed_pipe_is_no_failure(run):
    command = [sys.executable, "-m", "sepgpu", "bench", "--data", keras_file()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_a_damaged_file_gets_one_line(run):
    path = Path(keras_file())
    path.write_bytes(path.read_bytes()[:500])
    done = run("bench", "--data", path)
    assert (done.status, len(done.err.splitlines())) == (2, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("referee", "ending"), [("reduced", "SIGINT"), ("full", "SIGINT"), ("full", "SIGTERM")]
)
def test_ctrl_c_stops_the_workers_and_keeps_what_is_finished(run, referee, ending):
    # A shell's background job ignores SIGINT, and so would its children.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{listen}; from sepgpu.cli import main; main()"]
    command += ["bench", "--data", keras_file(120, 200, 30, 3)]
    command += ["--referee", referee, "--json", "r.json", "--certificates", "c"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while not any(Path("c").glob("*.json")) and process.poll() is None:
            time.sleep(0.02)
        children = process.children(recursive=True)
        process.send_signal(signal.Signals[ending])
        errors = process.communicate(timeout=60)[1].decode()
    assert (process.returncode, "Traceback" in errors) == (130, False)
    _, alive = psutil.wait_procs(children, timeout=1)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    problems = json.loads(Path("r.json").read_text())["problems"]
    finished = [p for p in problems if p["verdict"] != "undecided"]
    assert 0 < len(finished) < len(problems)
    assert run("verify", "d.npz", *(Path("c", p["certificate"]) for p in finished)).status == 0
