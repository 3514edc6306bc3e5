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
MOST_KERNELS = 32  # compiled from an empty cache


@pytest.fixture
def bench(shared, mnist_file, tmp_path):
    """Run `sepgpu bench --device cuda` on MNIST, with the stand-in's `options`."""
    if not any(metadata.distributions(name="cupy-cuda13x")):
        pytest.skip("the stand-in needs cupy-cuda13x: `.ci/run install_cuda` installs it")
    standin = shared / "tools/cuda-standin/cuda-standin"
    summary, results = tmp_path / "summary.json", tmp_path / "results.json"

    def bench(*arguments, options=()):
        command = [sys.executable, standin, "--json", summary, *options, "--", "-m", "sepgpu"]
        command += ["bench", "--data", mnist_file, "--device=cuda", "--json", results, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        return SimpleNamespace(
            status=done.returncode,
            err=done.stderr,
            summary=json.loads(summary.read_text()) if summary.exists() else None,
            results=json.loads(results.read_text()) if results.exists() else None,
        )

    return bench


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


def test_a_failure_in_the_search_is_a_clear_error(bench):
    # A late call, so that the failure comes in a worker, and not while the GPU is opened.
    done = bench("--split=test", options=["--keep-kernels", "--fail", "cupy.linalg.cholesky:5"])
    assert done.status == 2, done.err
    assert "device: cuda" in done.err
    (error,) = [line for line in done.err.splitlines() if line.startswith("error: ")]
    assert error.startswith("error: no GPU works: ")
    assert "cholesky fails on call 5. Use --device cpu" in error
    assert "Traceback" not in done.err
