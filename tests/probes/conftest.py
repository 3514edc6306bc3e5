import numpy as np
import pytest


@pytest.fixture
def blobs():
    """Makes Gaussian classes whose centres are about `gap` deviations apart in each column."""

    def make(rows=300, columns=8, classes=3, gap=3.0, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(rows) % classes)
        return gap * rng.normal(size=(classes, columns))[y] + rng.normal(size=(rows, columns)), y

    return make
