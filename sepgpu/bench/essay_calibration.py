"""Check `--resamples` against known answers: `python -m sepgpu.bench.essay_calibration`."""

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.arrays import to_dataset
from sepgpu.kernels.device import choose_jax
from sepgpu.parts import analysis, cuts, sampling

TRIALS, IMAGES, RESAMPLES = 400, 500, 200


def planted(correlation: float, trials: int, images: int, seed: int) -> NDArray[np.float64]:
    """Sets of 6×6 images whose halves' only link is between their first principal components."""
    random = np.random.default_rng(seed)
    scores = random.standard_normal((trials, images, 2, 18))
    scores[..., 1, 0] = (
        correlation * scores[..., 0, 0] + (1 - correlation**2) ** 0.5 * scores[..., 1, 0]
    )
    axes = np.linalg.qr(random.standard_normal((18, 18)))[0]
    return (scores * 0.8 ** np.arange(18) @ axes).reshape(trials, images, 6, 6)


def main() -> None:
    print(f"{TRIALS} samples of {IMAGES} images, k = 5, {RESAMPLES} resamples")
    for seed, correlation in enumerate((0, 0.15, 0.3, 0.6, 0.9)):
        images = planted(correlation, TRIALS, IMAGES, seed).reshape(-1, 36).astype(np.float32)
        data = to_dataset(images, np.arange(TRIALS).repeat(IMAGES))
        results = analysis.analyse(
            data.matrix,
            sampling.draw(data, None, 0),
            [cuts.make("top-bottom", (6, 6))],
            analysis.Recipe(sweep=0, resamples=RESAMPLES),
            choose_jax("auto"),
        )
        low, high = np.array([result.interval for result in results]).T
        p_values = np.array([result.p_value for result in results])
        covered = np.mean((low <= correlation) & (correlation <= high))
        rejected = np.mean(p_values <= 0.05)
        print(f"planted {correlation:.2f}: covered {covered:.1%}, p ≤ 0.05 in {rejected:.1%}")


if __name__ == "__main__":
    main()
