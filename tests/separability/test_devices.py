import json
import logging
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import planted
import pytest
import scipy.sparse
import simulated

import sepgpu
from sepgpu.data.limits import TooLargeError
from sepgpu.engine import methods
from sepgpu.engine.runtime import devices
from sepgpu.engine.runtime.clock import Clock
from sepgpu.kernels import cuda, interior, rehearsal
from sepgpu.kernels.cpu import Cpu
from sepgpu.kernels.cuda import Cuda


def solve_on(backend, X, y, device="cuda", **options):
    with devices.standing_in(backend):
        return sepgpu.check_all(X, y, device=device, **options)


def opens(monkeypatch, open_card):
    """Let `open_card(number)` stand for CUDA, in a process that has opened no card yet."""
    monkeypatch.setattr(devices, "_openings", {})
    monkeypatch.setattr(cuda, "load", list)
    monkeypatch.setattr(Cuda, "open", open_card)


def catalogue():
    rng = np.random.default_rng(0)
    X, y = planted.blobs(rng, 13, 40, 6, 0.5)
    yield pytest.param(X[17:], y[17:], id="many classes")
    X, y = planted.blobs(rng, 4, 300, 20, 1.3)
    yield pytest.param(X.astype(np.float32) + 100, y, id="tall")
    yield pytest.param(*planted.blobs(rng, 3, 10, 200, 5), id="wide")
    X = rng.integers(0, 256, (1500, 300), np.uint8) * (rng.random(300) < 0.8)
    yield pytest.param(X.astype(np.uint8), np.repeat([0, 1, 2], [1300, 150, 50]), id="blank pixels")


@pytest.fixture
def mixed(monkeypatch):
    """Six classes, of whose pairs some are separable, with the CPU's verdicts."""
    monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
    monkeypatch.setattr(methods, "WORTH_THE_DEVICE", 0)
    X, y = planted.blobs(np.random.default_rng(2), 6, 100, 10, 1.2)
    return X, y, [result.verdict for result in sepgpu.check_all(X, y, device="cpu")]


@pytest.mark.smoke
@pytest.mark.parametrize(("X", "y"), list(catalogue()))
def test_every_back_end_proves_the_same_verdicts(device, X, y):
    kinds = {"all_pairs": True, "one_vs_rest": True}
    expected = sepgpu.check_all(X, y, **kinds, device="cpu", referee="off")
    results = sepgpu.check_all(X, y, **kinds, device=device)
    assert [r.verdict for r in results] == [r.verdict for r in expected]
    assert all(sepgpu.verify(X, y, result) and not result.notes for result in results)


@pytest.mark.parametrize("backend", [Cpu, simulated.gpu])
def test_the_interior_point_method_advances_unlike_problems_together(backend):
    rng, problems, last = np.random.default_rng(1), [], {}
    for make, n, d in ((planted.separable, 80, 5), (planted.overlapping, 50, 9)):
        X, y = make(rng, n, d)
        problems.append(np.c_[X, np.ones(n)] * (2 * y - 1)[:, None])
    problems.append(rng.normal(size=(4, 30)))
    interior.follow(backend(), problems, lambda k, iterate: bool(last.update({k: iterate})))
    assert all((problems[k] @ last[k].weights > 0).all() and last[k].separated for k in (0, 2))
    assert last[1].duals.sum() >= 1
    assert np.abs(last[1].duals @ problems[1]).max() < 1e-6


def test_on_a_gpu_problems_advance_together_in_float32(mixed):
    log = []
    solve_on(simulated.gpu(log=log), *mixed[:2])
    assert log[0] == (15, np.float32)


def test_splits_and_kinds_share_a_batch(run, tmp_path):
    X, y = planted.blobs(np.random.default_rng(2), 3, 40, 4, 1)
    np.savez("d.npz", x_train=X[::2], y_train=y[::2], x_test=X[1::2], y_test=y[1::2])
    log = []
    with devices.standing_in(simulated.gpu(log=log)):
        done = run("bench", "--data", "d.npz", "--all-pairs", "--one-vs-rest", "--device", "cuda")
    assert (done.status, log[0][0]) == (0, 18)


def test_stacks_are_sized_to_free_memory(mixed):
    log = []
    results = solve_on(simulated.gpu(memory=600_000, log=log), *mixed[:2])
    assert 1 < log[0][0] < 15
    assert [result.verdict for result in results] == mixed[2]


@pytest.mark.parametrize("largest", [4, 0])
def test_running_out_of_memory_halves_the_batch(mixed, largest):
    log = []
    results = solve_on(simulated.gpu(largest_stack=largest, log=log), *mixed[:2])
    assert [result.verdict for result in results] == mixed[2]
    assert max((size for size, _ in log), default=0) == largest


@pytest.mark.parametrize("error", [RuntimeError("CUBLAS_STATUS_EXECUTION_FAILED"), MemoryError()])
@pytest.mark.parametrize("operation", ["put", "get", "take", "gram", "fused", "solve_triangular"])
@pytest.mark.parametrize("after", [0, 5])
def test_under_auto_any_failure_carries_on_on_the_cpu(mixed, caplog, error, operation, after):
    gpu, calls = simulated.gpu(), []
    working = getattr(gpu, operation)

    def failing(*arguments, **options):
        calls.append(operation)
        if len(calls) > after:
            raise error
        return working(*arguments, **options)

    setattr(gpu, operation, failing)
    with caplog.at_level(logging.WARNING):
        results = solve_on(gpu, *mixed[:2], device="auto")
    assert [result.verdict for result in results] == mixed[2]
    assert "(the GPU failed" in results.device
    assert results.usage.on_cpu > 0
    assert caplog.text.count("carried on on the CPU") == 1


def test_batches_are_sized_without_a_call_that_could_fail(mixed):
    gpu = simulated.gpu()
    gpu.memory = Mock(side_effect=[1 << 30, 1 << 30, *[RuntimeError("an illegal address")] * 9])
    results = solve_on(gpu, *mixed[:2], device="auto")
    assert [result.verdict for result in results] == mixed[2]


def test_under_cuda_a_failure_is_an_error(mixed):
    gpu = simulated.gpu()
    gpu.gram = lambda *_: 1 / 0
    with pytest.raises(sepgpu.InputError, match="no GPU works: division by zero"):
        solve_on(gpu, *mixed[:2])


def test_the_resident_copy_counts_its_column_of_ones(monkeypatch):
    monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
    X, y = np.arange(20_000.0)[:, None], np.arange(20_000) > 50
    gpu = simulated.gpu(memory=int(1.5 * 4 * X.size))
    assert "does not fit" in solve_on(gpu, X, y, device="auto").device
    with pytest.raises(sepgpu.InputError, match="does not fit"):
        solve_on(gpu, X, y)


def test_every_worker_uses_the_caller_s_card(monkeypatch):
    chosen = threading.local()

    @contextmanager
    def card():
        before, chosen.number = getattr(chosen, "number", 0), 1
        yield
        chosen.number = before

    gpu = simulated.gpu()
    put, gpu.card = gpu.put, card
    gpu.put = lambda host: put(host) if getattr(chosen, "number", 0) else 1 / 0
    cupy = SimpleNamespace(cuda=SimpleNamespace(Device=lambda: SimpleNamespace(id=1)))
    monkeypatch.setitem(devices.sys.modules, "cupy", cupy)
    opens(monkeypatch, {1: gpu}.__getitem__)
    X, y = planted.blobs(np.random.default_rng(2), 6, 2000, 10, 0.3)
    assert sepgpu.check_all(X, y, device="cuda").device == gpu.name


def test_under_auto_a_large_job_waits_for_the_gpu_and_a_small_one_never_opens_it(monkeypatch):
    opened = []
    opens(monkeypatch, lambda number: opened.append(number) or simulated.gpu())
    X, y = planted.blobs(np.random.default_rng(2), 6, 100, 10, 1.2)
    work = 15 * devices.work_of(200, 11)
    monkeypatch.setattr(devices, "WORTH_A_GPU", work + 1)
    assert (sepgpu.check_all(X, y).device, opened) == ("cpu (the job is small)", [])
    monkeypatch.setattr(devices, "WORTH_A_GPU", work)
    assert (sepgpu.check_all(X, y).device, opened) == ("cuda (simulated)", [0])


def test_a_time_limit_does_not_wait_for_a_gpu_to_start(mixed, monkeypatch):
    released = threading.Event()
    opens(monkeypatch, lambda _: released.wait() and simulated.gpu())
    try:
        results = sepgpu.check_all(*mixed[:2], time_limit=0.05)
    finally:
        released.set()
    assert results.device == "cpu (the run ended before the GPU had started)"


@pytest.mark.parametrize("operation", ["gram", "subtract_product", "combine"])
def test_a_gpu_that_computes_wrongly_is_refused_as_it_opens(mixed, monkeypatch, operation):
    gpu = simulated.gpu()
    rehearsal.rehearse(gpu)
    working = getattr(gpu, operation)
    setattr(gpu, operation, lambda first, *rest: working(first + 1, *rest))
    opens(monkeypatch, lambda _: gpu)
    results = sepgpu.check_all(*mixed[:2])
    assert results.device == "cpu (no GPU: it solved a small problem wrongly)"
    assert [result.verdict for result in results] == mixed[2]


def test_a_gpu_is_named_only_for_the_problems_that_it_settled(run):
    X, y = planted.blobs(np.random.default_rng(2), 3, 40, 2, 0.01)
    X[0] = X[y == 0].max(axis=0) + 0.01
    X, y = np.vstack([X, X[0] + 1e-13]), np.append(y, 3)  # too near to class 0 for float32
    np.savez("d.npz", X=X, y=y)
    with devices.standing_in(simulated.gpu()):
        done = run("check", "d.npz", "--device=cuda", "--json=r.json", "--report=r.html")
    found = json.loads(Path("r.json").read_text())
    name = "cuda (simulated) for 5 of 6 problems, cpu for 1"
    assert (found["device"], found["device_name"]) == ("cuda", name)
    assert found["gpu_share"] == pytest.approx(5 / 6)
    assert name in done.err
    assert name in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("softmax", [False, True])
def test_a_gpu_that_got_no_work_is_not_named(softmax):
    X = scipy.sparse.random_array((300, 90_000), density=1e-4, rng=0, format="csr")
    results = solve_on(simulated.gpu(), X, np.arange(300) % 3, softmax=softmax)
    assert (results.device, results.usage.gpu_share) == ("cpu (the data is sparse)", None)


def test_a_fit_that_outgrew_the_gpu_is_the_cpu_s(mixed):
    gpu = simulated.gpu()
    gpu.put = Mock(side_effect=MemoryError)
    with devices.standing_in(gpu):
        probe = sepgpu.LinearProbe(device="cuda").fit(*mixed[:2])
    assert probe.device_ == "cpu (some work did not fit on the GPU)"


def test_a_gpu_that_only_analysed_is_said_to_have_helped(run, mixed):
    np.savez("d.npz", X=mixed[0], y=mixed[1])
    run("check", "d.npz", "--device=cpu", "--certificates=proofs")
    with devices.standing_in(simulated.gpu()):
        done = run("check", "d.npz", "--certificates=proofs", "--device=cuda", "--removal")
    assert "device: cpu, with help from cuda (simulated)" in done.err


@pytest.mark.parametrize(("worth", "name"), [(0, "cuda (simulated)"), (np.inf, "cpu")])
def test_softmax_and_probes_follow_the_same_rule(run, monkeypatch, worth, name):
    monkeypatch.setattr(devices, "WORTH_A_GPU", worth)
    X, y = planted.blobs(np.random.default_rng(2), 4, 400, 20, 0.5)
    log = []
    with devices.standing_in(simulated.gpu(log=log)):
        np.savez("d.npz", X=X, y=y)
        assert run("probe", "d.npz", "--json=p.json").status == 0
        names = [
            sepgpu.check_all(X, y, softmax=True, all_pairs=False).device,
            json.loads(Path("p.json").read_text())["device_name"],
            sepgpu.LinearProbe().fit(X, y).device_,
        ]
    assert [found[: len(name)] for found in names] == [name] * 3
    assert bool(log) == (worth == 0)


def test_a_lack_of_host_memory_is_not_blamed_on_the_gpu():
    def work(backend):
        raise TooLargeError("the core needs more memory than is free")

    with devices.standing_in(gpu := simulated.gpu()):
        chooser = devices.Devices("cuda")
        chooser.wait(Clock())
        with pytest.raises(TooLargeError):
            chooser.run(work)
    assert chooser.gpu is gpu


@pytest.mark.skipif(simulated.HAS_GPU, reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error():
    with pytest.raises(sepgpu.InputError, match="no GPU works"):
        sepgpu.check([[0], [1]], [0, 1], device="cuda")


@pytest.mark.slow
def test_mnist_on_a_gpu_or_its_simulation(mnist_file):
    backend = Cuda.open() if simulated.HAS_GPU else simulated.gpu(memory=4 << 30)
    data = sepgpu.load(mnist_file)
    results = solve_on(backend, data, None, split="train", classes=[2, 3, 4, 8])
    inseparable = {r.title for r in results if r.verdict != "separable"}
    assert inseparable == {"2 vs 3", "2 vs 8", "3 vs 8"}
    assert all(sepgpu.verify(data, result) for result in results)
