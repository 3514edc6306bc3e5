"""The CUDA path on real CuPy and a stand-in driver, which compiles and counts, and runs nothing."""

import json
import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest

from sepgpu.bench import paper

pytestmark = pytest.mark.standin

MOST_LAUNCHES = 12_000
MOST_KERNELS = 56  # compiled from an empty cache
MOST_WAITS = 600


@pytest.fixture
def bench(shared, mnist_file, tmp_path, monkeypatch):
    """Run `sepgpu bench` with MNIST in its cache, and with the stand-in's `options`."""
    if not any(metadata.distributions(name="cupy-cuda13x")):
        pytest.skip("the stand-in needs cupy-cuda13x: `.ci/run install_cuda` installs it")
    monkeypatch.setenv("SEPGPU_MNIST", str(mnist_file))
    standin = shared / "tools/cuda-standin/cuda-standin"
    summary, results = tmp_path / "summary.json", tmp_path / "results.json"

    def bench(*arguments, options=()):
        command = [sys.executable, standin, "--json", summary, *options, "--", "-m", "sepgpu"]
        command += ["bench", "--json", results, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        return SimpleNamespace(
            status=done.returncode,
            err=done.stderr,
            summary=json.loads(summary.read_text()) if summary.exists() else None,
            results=json.loads(results.read_text()) if results.exists() else None,
        )

    return bench


def test_with_no_option_the_gpu_does_the_main_job(bench, tmp_path):
    proofs = tmp_path / "proofs"
    done = bench("--all-pairs", "--certificates", proofs, options=["--keep-kernels"])
    assert done.status == 0, done.err
    assert (done.results["device"], done.results["gpu_share"]) == ("cuda", 1)
    problems = done.results["problems"]
    assert len(problems) == 135
    assert [p for p in problems if p["verdict"] != p["paper"]["verdict"]] == []
    assert len(list(proofs.glob("*.json"))) == 135
    assert (
        subprocess.run([sys.executable, "-m", "sepgpu", "verify", "mnist", proofs]).returncode == 0
    )


def test_the_paper_s_verdicts_take_few_kernels_and_launches(bench):
    done = bench("--all-pairs", "--one-vs-rest")
    assert done.status == 0, done.err
    assert done.results["device"] == "cuda"
    problems = done.results["problems"]
    assert len(problems) == len(paper.published()) == 165
    assert [p for p in problems if p["verdict"] != p["paper"]["verdict"]] == []
    assert done.summary["mismatches"] == []
    launches = done.summary["kernel_launches"] + done.summary["prebuilt_launches"]
    assert len(problems) < launches <= MOST_LAUNCHES
    assert 0 < done.summary["kernels_compiled"] <= MOST_KERNELS
    assert 0 < done.summary["synchronisations"] <= MOST_WAITS


# A late call, so that the failure comes in a worker, and not while the GPU is opened.
FAILING = ["--keep-kernels", "--fail", "cupy.linalg.cholesky:5"]


def test_by_default_a_failure_carries_on_on_the_cpu(bench):
    done = bench("--split=test", options=FAILING)
    assert done.status == 0, done.err
    assert "carried on on the CPU" in done.err
    assert done.results["device"] == "cpu"
    assert {p["verdict"] for p in done.results["problems"]} == {"separable"}


def test_under_cuda_a_failure_is_a_clear_error(bench):
    done = bench("--split=test", "--device=cuda", options=FAILING)
    assert done.status == 2, done.err
    (error,) = [line for line in done.err.splitlines() if line.startswith("error: ")]
    assert error.startswith("error: no GPU works: ")
    assert "cholesky fails on call 5. Use --device cpu" in error
    assert "Traceback" not in done.err
