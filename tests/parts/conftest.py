import numpy as np
import pytest

from sepgpu.data.matrix import Matrix
from sepgpu.kernels.device import choose_jax
from sepgpu.parts import analysis, cuts


@pytest.fixture(scope="session")
def draw():
    """Images that mix a dozen patterns of falling strength, plus noise."""

    def draw(count, shape=(6, 6), seed=0, noise=0.3):
        random = np.random.default_rng(seed)
        patterns = random.normal(size=(12, int(np.prod(shape)))) * 0.8 ** np.arange(12)[:, None]
        rows = random.normal(size=(count, 12)) @ patterns
        return (rows + noise * random.normal(size=rows.shape)).reshape(count, *shape)

    return draw


@pytest.fixture(scope="session")
def run():
    """Analyse a list of classes, each an array of images."""

    def run(classes, cut=("top-bottom",), components=3, sweep=0, **recipe):
        images = np.concatenate(classes)
        rows = np.split(np.arange(len(images)), np.cumsum([len(own) for own in classes])[:-1])
        return analysis.analyse(
            Matrix.from_array(images.reshape(len(images), -1)),
            {str(i): own for i, own in enumerate(rows)},
            cuts.expand(cut, images.shape[1:]),
            analysis.Recipe(components, sweep, **recipe),
            choose_jax("auto"),
        )

    return run
