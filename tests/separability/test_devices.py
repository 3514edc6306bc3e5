import importlib.util

import numpy as np
import planted
import pytest
import simulated

import sepgpu
from sepgpu.engine.separability import proposals
from sepgpu.kernels import device, interior
from sepgpu.kernels.backend import Cpu, Cuda

HAS_GPU = importlib.util.find_spec("cupy") is not None and device.choose("auto").kind == "cuda"


@pytest.fixture(params=["cpu", "simulated", "cuda"])
def backend(request):
    if request.param == "cuda" and not HAS_GPU:
        pytest.skip("there is no GPU")
    return {"cpu": Cpu, "simulated": simulated.gpu, "cuda": Cuda.start}[request.param]()


def solve_on(monkeypatch, backend, X, y, **options):
    monkeypatch.setattr(device, "choose", lambda *_: backend)
    return sepgpu.check_all(X, y, **options)


def catalogue():
    rng = np.random.default_rng(0)
    X, y = planted.blobs(rng, 13, 40, 6, 0.5)
    yield pytest.param(X[17:], y[17:], id="many classes")
    X, y = planted.blobs(rng, 4, 300, 20, 1.3)
    yield pytest.param(X.astype(np.float32) + 100, y, id="tall")
    yield pytest.param(*planted.blobs(rng, 3, 10, 200, 5), id="wide")
    X = rng.integers(0, 256, (1500, 300), np.uint8) * (rng.random(300) < 0.8)
    yield pytest.param(X.astype(np.uint8), np.repeat([0, 1, 2], [1300, 150, 50]), id="blank pixels")


@pytest.mark.parametrize(("X", "y"), list(catalogue()))
def test_every_back_end_proves_the_same_verdicts(monkeypatch, backend, X, y):
    expected = sepgpu.check_all(X, y, all_pairs=True, one_vs_rest=True, device="cpu", referee="off")
    results = solve_on(monkeypatch, backend, X, y, all_pairs=True, one_vs_rest=True)
    assert [r.verdict for r in results] == [r.verdict for r in expected]
    assert all(sepgpu.verify(X, y, result) and not result.notes for result in results)


def test_the_interior_point_method_ends_either_way(backend):
    rng = np.random.default_rng(1)
    for make, separable in ((planted.separable, True), (planted.overlapping, False)):
        X, y = make(rng, 80, 5)
        signed = np.c_[X, np.ones(80)] * (2 * y - 1)[:, None]
        *_, last = interior.iterates(backend, signed)
        if separable:
            assert (signed @ last.plane > 0).all()
        else:
            assert last.weights.sum() >= 1
            assert np.abs(last.weights @ signed).max() < 1e-6


def test_on_a_gpu_problems_advance_together_in_float32(monkeypatch):
    log = []
    X, y = planted.blobs(np.random.default_rng(2), 6, 100, 10, 3)
    solve_on(monkeypatch, simulated.gpu(log=log), X, y)
    assert log[0] == (15, simulated.xp.float32)


def test_batches_are_sized_to_free_memory(monkeypatch):
    log = []
    X, y = planted.blobs(np.random.default_rng(2), 6, 100, 10, 3)
    results = solve_on(monkeypatch, simulated.gpu(memory=400_000, log=log), X, y)
    assert 1 < max(size for size, _ in log) < 15
    assert all(sepgpu.verify(X, y, result) for result in results)


@pytest.mark.parametrize("largest", [4, 0])
def test_running_out_of_memory_halves_the_batch(monkeypatch, largest):
    log = []
    X, y = planted.blobs(np.random.default_rng(2), 6, 100, 10, 1.2)
    expected = [result.verdict for result in sepgpu.check_all(X, y)]
    monkeypatch.setattr(proposals, "WORTH_THE_DEVICE", 0)
    results = solve_on(monkeypatch, simulated.gpu(largest_stack=largest, log=log), X, y)
    assert [result.verdict for result in results] == expected
    assert max((size for size, _ in log), default=0) == largest


def test_the_full_lp_is_assembled_on_the_device(monkeypatch):
    X, y = planted.overlapping(np.random.default_rng(3), 30, 3)
    (result,) = solve_on(monkeypatch, simulated.gpu(), X, y, referee="full")
    assert result.referee == "infeasible"


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error():
    with pytest.raises(sepgpu.InputError, match="no GPU works"):
        sepgpu.check([[0], [1]], [0, 1], device="cuda")


@pytest.mark.slow
def test_mnist_on_a_gpu_or_its_simulation(monkeypatch, mnist_file):
    backend = Cuda.start() if HAS_GPU else simulated.gpu(memory=4 << 30)
    data = sepgpu.load(mnist_file)
    results = solve_on(monkeypatch, backend, data, None, split="train", classes=[2, 3, 4, 8])
    inseparable = {r.title for r in results if r.verdict != "separable"}
    assert inseparable == {"2 vs 3", "2 vs 8", "3 vs 8"}
    assert all(sepgpu.verify(data, result) for result in results)
