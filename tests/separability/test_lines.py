"""Each way in which the checker writes out lines, against their definition in fractions."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array

from sepgpu.data.arrays import to_dataset
from sepgpu.engine.posing import pose
from sepgpu.proof import cores, sparse
from sepgpu.proof.lines import Lines

WHOLE = np.array([[1, 0, -2], [0, 3, 1], [4, -1, 0], [2, 2, 5], [0, 0, 7], [-3, 1, 1]])
LABELS = [0, 1, 2, 0, 1, 2]
TABLES = {
    "whole": (WHOLE, WHOLE),
    "sparse": (csr_array(WHOLE), WHOLE),
    "decimal": (WHOLE / 10, WHOLE * Fraction(1, 10)),
    "long": (WHOLE.astype(object) + 10**20 * np.array([0, 1, 0], object),) * 2,
}


@pytest.fixture(params=TABLES)
def written(request):
    """A softmax's lines, and the same as a matrix."""
    given, exact = TABLES[request.param]
    data = to_dataset(given, LABELS)
    scores = np.eye(3, dtype=int)[:, 1:]
    matrix = [
        np.kron(scores[own] - scores[rival], np.array([*row, 1], object))
        for row, own in zip(exact.tolist(), LABELS, strict=True)
        for rival in range(3)
        if rival != own
    ]
    return Lines.of(data, *pose(data, None, ["softmax"])), np.array(matrix)


@pytest.mark.parametrize("chosen", [[0], [3], [2, 5], list(range(12))], ids=str)
def test_the_lines_on_the_entries_that_they_touch(written, chosen):
    lines, A = written[0].only(np.array(chosen)), written[1][chosen]
    entries, integers, units = lines.integers()
    assert entries.tolist() == np.flatnonzero((A != 0).any(axis=0)).tolist()
    assert (integers * units).tolist() == A[:, entries].tolist()
    some = np.array([7, 0, 5, 3])
    assert sparse.as_stored(lines, some).toarray().tolist() == A[:, some].astype(float).tolist()


def test_a_weighted_sum(written):
    lines, A = written
    weights = np.array([Fraction(k * k + 1, 1 + k % 3) for k in range(len(A))])
    assert sparse.weighted_sum(lines, weights) == {j: v for j, v in enumerate(weights @ A) if v}


@pytest.mark.parametrize("factor", [3, Fraction(1, 3), 10**17 + 1])
def test_products_with_a_direction_are_rounded_once(written, factor):
    lines, A = written
    for entries in ([0, 2, 3], [4, 6, 7], [5, 7, 0], [1, 5, 3]):
        factors = np.array(
            [factor, -(10**20) if entries[1] == 7 else 2 * factor, 1 - factor], object
        )
        found = sparse.along(lines, [sparse.Direction(np.array(entries), factors)])
        assert found.toarray().ravel().tolist() == [float(v) for v in A[:, entries] @ factors]


def test_a_batch_of_cores_is_judged_as_each_alone(written):
    rng = np.random.default_rng(0)
    batch = [written[0].only(rng.permutation(12)[:9]) for _ in range(20)]
    alone = [cores.exact_weights(lines.integers()[1]) is None for lines in batch]
    assert [core is None for core in cores.prove_many(batch)] == alone
