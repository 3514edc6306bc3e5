"""What `sepgpu suite --gpu` measures on MNIST's 165 problems. Without a GPU it counts the work."""

from collections import Counter
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np

from sepgpu.bench import suite
from sepgpu.data.dataset import Dataset
from sepgpu.engine.separability import schedule
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.problems import Problem, pose
from sepgpu.engine.separability.results import Finding, Plane
from sepgpu.engine.separability.settings import Settings
from sepgpu.kernels.backend import Array, Backend, Cpu

T4_FLOPS = {"float32": 8.1e12, "float64": 0.25e12}
T4_BYTES = 15_000_000_000
MOREAU_BATCH = 9

Line = tuple[str, str]


class Meter:
    """Counts and times the arithmetic in a back end's heavy kernels, by (kernel, precision)."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.flops, self.seconds = backend, Counter[Line](), Counter[Line]()
        # CuPy has no batched syrk, so a Gram matrix costs a full product there.
        self._wrap("gram", lambda a, dual=False: 2 * a.size * a.shape[1 if dual else 2])
        self._wrap("cholesky", lambda a, *_: a.size * a.shape[1] // 3)
        self._wrap("scores", lambda a, rows: 2 * a.size * rows.shape[0])

    def _wrap(self, name: str, count: Callable[..., int]) -> None:
        kernel, backend = getattr(self.backend, name), self.backend

        def metered(first: Array, *others: Any, **options: Any) -> Array:
            key = name, "float32" if first.dtype == backend.xp.float32 else "float64"
            _wait(backend, first)
            start = perf_counter()
            _wait(backend, out := kernel(first, *others, **options))
            self.seconds[key] += perf_counter() - start  # type: ignore[assignment]
            self.flops[key] += count(first, *others, **options)
            return out

        setattr(backend, name, metered)


def _wait(backend: Backend, array: Array) -> None:
    backend.get(array[(0,) * array.ndim])


def measure(dataset: Dataset, source: str, backend: Backend) -> Iterator[Line]:
    """Each measurement's name and value, as it is made."""
    problems = [
        p for s in dataset.splits for p in pose(dataset, s, all_pairs=True, one_vs_rest=True)
    ]
    _, expected = _solve(dataset, problems, Cpu())
    yield "CPU path, warm", f"{_solve(dataset, problems, Cpu())[0]:.2f} s"
    if gpu := backend.kind == "cuda":
        command = [*suite.SEPGPU, "bench", "--all-pairs", "--one-vs-rest", "--data", source]
        yield "GPU, whole process", _timed([*command, "--device", "cuda"])
        _solve(dataset, problems, backend)
        warm, verdicts = _solve(dataset, problems, backend)
        yield "GPU, warm", f"{warm:.2f} s, {_differing(verdicts, expected)}"
        yield "under a 15 GB cap", _capped(dataset, problems, backend, expected)
        parts = [
            *suite.SEPGPU,
            "parts",
            "--data",
            source,
            "--resamples",
            "1000",
            "--device",
            "cuda",
        ]
        yield "parts --resamples 1000, whole process", _timed(parts)
        yield from _against_moreau(dataset, backend, expected)
    meter = Meter(backend)
    whole, _ = _solve(dataset, problems, backend, workers=1)
    for (kernel, precision), flops in sorted(meter.flops.items()):
        text, spent = f"{flops / 1e9:,.0f} GFLOP", meter.seconds[kernel, precision]
        if gpu:
            text += f", {flops / spent / _peak(backend, precision):.0%} of the card's matmul peak"
            text += f", {spent / whole:.0%} of a one-worker run"
        yield f"{kernel}, {precision}", text
    floor = sum(flops / T4_FLOPS[precision] for (_, precision), flops in meter.flops.items())
    yield "that arithmetic at a T4's peak (an estimate)", f"{floor:.2f} s"


def _solve(
    dataset: Dataset, problems: list[Problem], backend: Backend, workers: int | None = None
) -> tuple[float, dict[Problem, bool | None]]:
    findings, start = list[Finding](), perf_counter()
    schedule.run(dataset, problems, Settings(), backend, Clock(), findings.extend, {}, workers)
    verdicts = {f.problem: isinstance(f.evidence, Plane) if f.evidence else None for f in findings}
    return perf_counter() - start, verdicts


def _differing(verdicts: dict[Problem, bool | None], expected: dict[Problem, bool | None]) -> str:
    missing = sum(found is None for found in verdicts.values())
    wrong = sum(found not in (None, expected[p]) for p, found in verdicts.items())
    return f"{wrong} wrong and {missing} missing of {len(verdicts)} verdicts"


def _timed(command: list[str]) -> str:
    return f"{suite.typical(lambda: suite.process(command)):.2f} s"


def _capped(dataset: Dataset, problems: list[Problem], backend: Backend, expected: Any) -> str:
    import cupy

    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=T4_BYTES)
    seconds, verdicts = _solve(dataset, problems, backend)
    pool.set_limit(size=0)
    pool.free_all_blocks()
    return f"{seconds:.2f} s, {_differing(verdicts, expected)}"


def _peak(backend: Backend, precision: str, size: int = 4096) -> float:
    square = backend.full((size, size), 1, getattr(backend.xp, precision))
    return 2 * size**3 / suite.typical(lambda: _wait(backend, square @ square))


def _against_moreau(dataset: Dataset, backend: Backend, expected: Any) -> Iterator[Line]:
    if find_spec("moreau") is None:
        yield "Moreau", 'not run: pip install "moreau[cuda13]"'
        return
    for split in ("test", "train"):
        problems, verdicts = pose(dataset, split), dict[Problem, bool | None]()
        try:
            moreau(dataset, problems[:1], "cuda")
            start = perf_counter()
            for k in range(0, len(problems), MOREAU_BATCH):
                verdicts |= moreau(dataset, problems[k : k + MOREAU_BATCH], "cuda")
        except (RuntimeError, MemoryError) as error:
            yield f"Moreau, {split} pairs", f"failed: {error}"
            continue
        theirs, ours = perf_counter() - start, _solve(dataset, problems, backend)[0]
        yield f"Moreau, {split} pairs", f"{theirs:.2f} s, {theirs / ours:.1f}× sepgpu's time"
        yield f"Moreau's verdicts, {split} pairs", _differing(verdicts, expected)


def moreau(dataset: Dataset, problems: list[Problem], device: str) -> dict[Problem, bool | None]:
    """One batch of the paper's LPs. They must share a shape, so short ones repeat some rows."""
    import moreau

    data = dataset.split(problems[0].split)
    sides = [data.signed(*problem[1:]) for problem in problems]
    m, d = max(len(rows) for rows, _ in sides), data.matrix.shape[1] + 1
    signed = [np.c_[data.matrix.dense(rows), np.ones(len(rows))] * y[:, None] for rows, y in sides]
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
    answers = {"Solved": True, "PrimalInfeasible": False}
    return {p: answers.get(s.name) for p, s in zip(problems, solver.info.status, strict=True)}
