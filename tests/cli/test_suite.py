import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import planted
import pytest
import simulated

import sepgpu
from sepgpu.bench import gpu, peers, suite, workloads
from sepgpu.data.arrays import to_dataset
from sepgpu.engine.posing import pose
from sepgpu.kernels.cpu import Cpu

pytestmark = pytest.mark.slow


def blobs(*shape):
    return planted.blobs(np.random.default_rng(0), *shape)


def test_the_suite_times_a_workload_beside_a_sampled_peer(run, monkeypatch):
    tiny = workloads.Workload("tiny", partial(blobs, 4, 40, 3, 0.4), 10, ("highs",), sample=2)
    monkeypatch.setattr(workloads, "WORKLOADS", [tiny])
    monkeypatch.setattr(suite, "REPEAT_SECONDS", 1e-9)
    done = run("suite", "--json", "r.json")
    (row,) = json.loads(Path("r.json").read_text())["workloads"]
    assert sum(row["verdicts"].values()) == 6
    assert (row["peer"], row["peer_ran"], row["peer_differs"]) == ("highs", 2, 0)
    assert "highs ~" in done.text
    assert run("suite", "absent").status == 2


def test_a_peer_that_is_stopped_gives_a_lower_bound():
    data = to_dataset(*blobs(3, 3000, 60, 9))
    timing = peers.time("highs", data, pose(data), limit=0)
    assert (timing.finished, timing.answers) == (False, {})


def test_a_model_error_in_highs_is_no_verdict():
    assert peers.solve("highs", np.array([[1e300], [2e300]]), np.array([1, -1]))[0] == "undecided"


@pytest.mark.parametrize("make", [Cpu, simulated.gpu])
def test_the_meter_counts_arithmetic(make):
    meter = gpu.Meter(make())
    backend = meter.backend
    backend.gram(backend.put(np.ones((3, 10, 4), np.float32)))
    backend.gram(backend.put(np.ones((3, 10, 4))), dual=True)
    assert meter.flops == {("gram", "float32"): 960, ("gram", "float64"): 2400}


def test_moreau_gets_the_same_problems():
    pytest.importorskip("moreau")
    X, y = blobs(4, 40, 3, 0.4)
    data = to_dataset(X[7:], y[7:])
    expected = [result.verdict for result in sepgpu.check_all(data)]
    assert list(gpu.moreau(data, pose(data), "cpu").values()) == expected


def test_a_child_that_crashes_is_not_timed():
    assert gpu.timed([sys.executable, "-c", "pass"], {}).endswith(" s")
    failed = gpu.timed([sys.executable, "-c", "raise RuntimeError('no plugin')"], {})
    assert failed == "failed with status 1: RuntimeError: no plugin"


def test_the_cold_run_has_an_empty_kernel_cache(monkeypatch, tmp_path):
    caches = []
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(gpu.suite, "process", lambda _, env: caches.append(env["CUPY_CACHE_DIR"]))
    assert len(list(gpu._whole_processes("mnist"))) == 3
    assert caches[0] == caches[1] != str(tmp_path)
