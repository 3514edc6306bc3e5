"""Time the parts analysis beside scikit-learn: `python -m sepgpu.bench.essay_speed`."""

import argparse
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from sepgpu.data import sources
from sepgpu.data.arrays import to_dataset
from sepgpu.kernels.device import CHOICES, choose_jax, cores
from sepgpu.parts import analysis, cuts, essay, sampling
from sepgpu.parts import peer as essay_peer

Images = tuple[NDArray[np.uint8], NDArray[Any]]


def mnist(sample: bool) -> Images:
    data = sources.load("mnist")
    rows = np.loadtxt(essay.ROWS, int) if sample else slice(None)
    return data.X[rows].reshape(-1, 28, 28), data.codes[rows]


def generated(sizes: list[int], shape: tuple[int, ...]) -> Images:
    """Random mixtures of 100 patterns, the j-th with variance 1 / j, plus noise."""
    random = np.random.default_rng(0)
    patterns = random.standard_normal((100, int(np.prod(shape))), np.float32)
    patterns *= 16 / np.sqrt(np.arange(1, 101, dtype=np.float32))[:, None]
    images = []
    for size in sizes:
        own = random.standard_normal((size, 100), np.float32) @ patterns
        own += 120 + 16 * random.random(own.shape, np.float32)
        images.append(own.clip(0, 255).astype(np.uint8))
    return np.concatenate(images).reshape(-1, *shape), np.repeat(np.arange(len(sizes)), sizes)


WARM: dict[str, Callable[[], Images]] = {
    "essay": lambda: mnist(sample=True),
    "mnist": lambda: mnist(sample=False),
    "large-colour": lambda: generated([200] * 2, (128, 128, 3)),
    "small-colour": lambda: generated([2000] * 2, (32, 32, 3)),
    "many-classes": lambda: generated([30 + 3000 // (i + 1) for i in range(200)], (16, 16)),
}
PROCESS = {"process": 0, "resamples": 200}


def seconds(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def contenders(images: Images, device: str) -> tuple[Callable[[], Any], Callable[[int], Any]]:
    """Both go from the same uint8 images to the same figures. The peer takes its BLAS threads."""
    data = to_dataset(*images)
    classes, both = sampling.draw(data, None, 0), cuts.expand(cuts.DEFAULT, images[0].shape[1:])

    def ours() -> Any:
        recipe = analysis.Recipe(sweep=0)
        return analysis.analyse(data.matrix, classes, both, recipe, choose_jax(device))

    def peer(threads: int) -> Any:
        with threadpool_limits(threads):
            return essay_peer.analyse(data.X, classes, [cut.first for cut in both])

    return ours, peer


def best_threads(peer: Callable[[int], Any]) -> int:
    """BLAS threads can slow small fits down, so the peer runs with whichever suits it."""
    return min({1, cores()}, key=lambda threads: seconds(lambda: peer(threads)))


def warm(images: Images, device: str, repeats: int) -> str:
    ours, peer = contenders(images, device)
    jax.clear_caches()
    cold = seconds(ours)
    gap = max(abs(a.r2 - b["r2"]) for a, b in zip(ours(), peer(1), strict=True))
    threads = best_threads(peer)
    times = [(seconds(ours), seconds(lambda: peer(threads))) for _ in range(repeats)]
    mine, theirs = np.median(times, axis=0)
    return f"{_compared(mine, theirs)}  compiling {cold - mine:.1f} s, R² within {gap:.0e}"


def process(resamples: int, device: str) -> str:
    """From start to exit, on a file of the essay's sample. sepgpu also sweeps k up to 20."""
    images, labels = mnist(sample=True)
    threads = str(best_threads(contenders((images, labels), device)[1]))

    def run(*words: str, **env: str) -> float:
        command, env = [sys.executable, "-m", *words], {**os.environ, **env}
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=env))

    with TemporaryDirectory() as folder:
        np.savez(path := str(Path(folder, "sample.npz")), X=images, y=labels)
        mine = run(
            "sepgpu", "parts", "--data", path, f"--resamples={resamples}", f"--device={device}"
        )
        theirs = run("sepgpu.parts.peer", path, str(resamples), OMP_NUM_THREADS=threads)
    return _compared(mine, theirs)


def _compared(mine: float, theirs: float) -> str:
    return f"sepgpu {mine:6.2f} s  scikit-learn {theirs:6.2f} s  {theirs / mine:5.1f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join([*WARM, *PROCESS])}")
    parser.add_argument("--device", choices=CHOICES, default="auto")
    parser.add_argument("--repeats", type=int, default=3, help="warm runs, of which the median")
    options = parser.parse_args()
    if unknown := set(options.workloads) - {*WARM, *PROCESS}:
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", ConvergenceWarning)
    kind = choose_jax(options.device).device_kind
    print(f"{kind}, {cores()} cores, jax {jax.__version__}, scikit-learn {sklearn.__version__}")
    for name in options.workloads or [*WARM, *PROCESS]:
        if name in WARM:
            line = warm(WARM[name](), options.device, options.repeats)
        else:
            line = process(PROCESS[name], options.device)
        print(f"{name:13} {line}", flush=True)


if __name__ == "__main__":
    main()
