"""What `sepgpu suite --gpu` measures on MNIST's 165 problems. Without a GPU it counts the work."""

import os
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from sepgpu.bench import peers, suite
from sepgpu.data.dataset import Dataset
from sepgpu.engine import run
from sepgpu.engine.findings import Verdict
from sepgpu.engine.posing import pose
from sepgpu.engine.runtime import devices
from sepgpu.engine.settings import Settings
from sepgpu.kernels import cuda
from sepgpu.kernels.backend import Backend, DeviceArray
from sepgpu.kernels.cpu import Cpu
from sepgpu.proof.problem import Problem

T4_FLOPS = {"float32": 8.1e12, "float64": 0.25e12}
T4_BYTES = 15_000_000_000
MOREAU_BATCH = 9

Measurement = tuple[str, str]  # its name and its value
Verdicts = dict[Problem, Verdict]


class Meter:
    """A copy of a back end that counts and times its heavy kernels, by (kernel, precision)."""

    def __init__(self, backend: Backend) -> None:
        self.backend = copy(backend)
        self.flops, self.seconds = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        # CuPy has no batched syrk, so a Gram matrix costs a full product there.
        self._wrap("gram", lambda a, dual=False: 2 * a.size * a.shape[1 if dual else 2])
        self._wrap("cholesky", lambda a, *_: a.size * a.shape[1] // 3)
        self._wrap("scores", lambda a, rows: 2 * a.size * rows.shape[0])

    def _wrap(self, name: str, count: Callable[..., int]) -> None:
        kernel, backend = getattr(self.backend, name), self.backend

        def metered(first: DeviceArray, *others: Any, **options: Any) -> Any:
            key = name, "float32" if first.dtype == backend.xp.float32 else "float64"
            _wait(backend, first)
            start = perf_counter()
            out = kernel(first, *others, **options)
            _wait(backend, first)
            self.seconds[key] += perf_counter() - start  # type: ignore[assignment]
            self.flops[key] += count(first, *others, **options)
            return out

        setattr(backend, name, metered)


class _StackedAsOnAT4(Cpu):
    """The CPU, given the padded stacks that a GPU would get."""

    on_host = False
    call_entries = cuda.Cuda.call_entries

    def stack_entries(self) -> int:
        return cuda.stack_entries(T4_BYTES)


def _wait(backend: Backend, array: DeviceArray) -> None:
    """A copy to the host waits for all the work before it."""
    backend.get(array[(slice(1),) * array.ndim])


def measure(dataset: Dataset, source: str, gpu: Backend | None) -> Iterator[Measurement]:
    """Each measurement, as it is made. One that fails says so, and costs no other."""
    kinds = ("all_pairs", "one_vs_rest")
    problems = [problem for split in dataset.splits for problem in pose(dataset, split, kinds)]
    _, expected = _solve(dataset, problems, "cpu")
    yield "CPU path, warm", f"{_solve(dataset, problems, 'cpu')[0]:.2f} s"
    if gpu is not None:
        yield from _whole_processes(source)
        _solve(dataset, problems, "cuda")
        yield "GPU, warm", _against(expected, *_solve(dataset, problems, "cuda"))
        yield "under a 15 GB cap", _against(expected, *_capped(dataset, problems))
        yield from _against_moreau(dataset, expected)
    meter = Meter(gpu or _StackedAsOnAT4())
    with devices.standing_in(meter.backend):
        whole, _ = _solve(dataset, problems, "cuda", threads=1)
    for (kernel, precision), flops in sorted(meter.flops.items()):
        text, spent = f"{flops / 1e9:,.0f} GFLOP", meter.seconds[kernel, precision]
        if gpu is not None:
            text += f", {flops / spent / _peak(gpu, precision):.0%} of the card's matmul peak"
            text += f", {spent / whole:.0%} of a one-worker run"
        yield f"{kernel}, {precision}", text
    floor = sum(flops / T4_FLOPS[precision] for (_, precision), flops in meter.flops.items())
    yield "that arithmetic at a T4's peak (an estimate)", f"{floor:.2f} s"


def _solve(
    dataset: Dataset, problems: list[Problem], device: str, threads: int | None = None
) -> tuple[float, Verdicts]:
    results = run.solve(dataset, problems, Settings(device), threads=threads)
    return results.seconds, {result.finding.problem: result.verdict for result in results}


def _against(expected: Verdicts, seconds: float, verdicts: Verdicts) -> str:
    missing = sum(found is Verdict.UNDECIDED for found in verdicts.values())
    wrong = sum(found not in (Verdict.UNDECIDED, expected[p]) for p, found in verdicts.items())
    return f"{seconds:.2f} s, {wrong} wrong and {missing} missing of {len(verdicts)} verdicts"


def _whole_processes(source: str) -> Iterator[Measurement]:
    on_the_gpu = ["--data", source, "--device", "cuda"]
    bench = [*suite.SEPGPU, "bench", "--all-pairs", "--one-vs-rest", *on_the_gpu]
    with TemporaryDirectory() as empty:
        caches = os.environ | {"CUPY_CACHE_DIR": f"{empty}/cupy", "CUDA_CACHE_PATH": f"{empty}/jit"}
        yield "GPU, whole process, no compiled kernels", timed(bench, caches)
        yield "GPU, whole process, kernels compiled", timed(bench, caches)
    parts = [*suite.SEPGPU, "parts", "--resamples", "1000", *on_the_gpu]
    yield "parts --resamples 1000, whole process", timed(parts, dict(os.environ))


def timed(command: list[str], environment: dict[str, str]) -> str:
    """The seconds of one run, or why it failed."""
    start = perf_counter()
    try:
        suite.process(command, environment)
    except subprocess.CalledProcessError as error:
        return f"failed with status {error.returncode}: {error.stderr}"
    return f"{perf_counter() - start:.2f} s"


def _capped(dataset: Dataset, problems: list[Problem]) -> tuple[float, Verdicts]:
    import cupy

    pool = cupy.get_default_memory_pool()
    usual = pool.get_limit()
    pool.free_all_blocks()
    pool.set_limit(size=T4_BYTES)
    try:
        return _solve(dataset, problems, "cuda")
    finally:
        pool.set_limit(size=usual)
        pool.free_all_blocks()


def _peak(backend: Backend, precision: str, size: int = 4096) -> float:
    square = backend.put(np.ones((size, size), precision))
    return 2 * size**3 / suite.typical(lambda: _wait(backend, square @ square))


def _against_moreau(dataset: Dataset, expected: Verdicts) -> Iterator[Measurement]:
    if find_spec("moreau") is None:
        yield "Moreau", 'not run: pip install "moreau[cuda13]"'
        return
    for split in ("test", "train"):
        problems, verdicts = pose(dataset, split), Verdicts()
        try:
            moreau(dataset, problems[:1], "cuda")
            start = perf_counter()
            for k in range(0, len(problems), MOREAU_BATCH):
                verdicts |= moreau(dataset, problems[k : k + MOREAU_BATCH], "cuda")
        except (RuntimeError, MemoryError) as error:
            yield f"Moreau, {split} pairs", f"failed: {error}"
            continue
        theirs, ours = perf_counter() - start, _solve(dataset, problems, "cuda")[0]
        ratio = f"{theirs / ours:.1f}× sepgpu's time"
        yield f"Moreau, {split} pairs", f"{_against(expected, theirs, verdicts)}; {ratio}"


def moreau(dataset: Dataset, problems: list[Problem], device: str) -> Verdicts:
    """One batch of the paper's LPs. They must share a shape, so short ones repeat some rows."""
    import moreau

    sides = [peers.signed_rows(dataset, problem) for problem in problems]
    m, d = max(len(y) for _, y in sides), dataset.matrix.shape[1] + 1
    signed = [np.c_[X, np.ones(len(y))] * y[:, None] for X, y in sides]
    solver = moreau.CompiledSolver(
        n=d,
        m=m,
        P_row_offsets=np.zeros(d + 1, int),
        P_col_indices=np.zeros(0, int),
        A_row_offsets=np.arange(m + 1) * d,
        A_col_indices=np.tile(np.arange(d), m),
        cones=moreau.Cones(num_nonneg_cones=m),
        settings=moreau.Settings(batch_size=len(problems), device=device),
    )
    solver.setup(np.zeros((len(problems), 0)), np.array([-np.resize(a, m * d) for a in signed]))
    solver.solve(np.zeros((len(problems), d)), -np.ones((len(problems), m)))
    meanings = {"Solved": Verdict.SEPARABLE, "PrimalInfeasible": Verdict.NOT_SEPARABLE}
    statuses = zip(problems, solver.info.status, strict=True)
    return {problem: meanings.get(status.name, Verdict.UNDECIDED) for problem, status in statuses}
