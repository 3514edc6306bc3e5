"""The checker's float64 shortcuts, on inputs where floats alone would give the wrong answer."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array, linalg

from sepgpu.data.arrays import to_dataset
from sepgpu.data.matrix import Matrix
from sepgpu.engine.posing import pose
from sepgpu.proof import cores, enclosure, planes
from sepgpu.proof.claims import margin
from sepgpu.proof.lines import Lines
from sepgpu.proof.overlap import Overlap
from sepgpu.proof.sparse import Direction


def against_the_last(X, count=None):
    """The first `count` rows as lines, of which only the last is negative."""
    rows = np.arange(count or len(X))
    winners = (rows < rows[-1]).astype(np.intp)
    return Lines(
        to_dataset(np.array(X), np.arange(len(X)) % 2).matrix, 1, rows, winners, 1 - winners
    )


def is_within(square, count, sizes=0.0, room=1.0):
    ones = np.ones(len(square))
    return enclosure.solution_is_within(csr_array(square), count, sizes * ones, room * ones)


def test_a_point_on_a_triangle_s_edge_or_just_outside_is_no_core():
    rng = np.random.default_rng(0)
    for _ in range(150):
        a, b, c = rng.integers(-99, 100, (3, 2))
        assert cores.prove(against_the_last(np.array([2 * a, 2 * b, c, a + b]) / 10)) is None
        # These are too long for floats, which may move the last point inside.
        a, b = (np.array([int(v) for v in rng.integers(10**17, 10**18, 2)], object) for _ in "ab")
        c = np.array([a[0] + b[0], 10**19], object)
        assert cores.prove(against_the_last([2 * a, 2 * b, c, a + b - [0, 1]])) is None


@pytest.mark.parametrize("factor", [1e-3, -1, 0.4])
def test_no_proof_relies_on_a_good_inverse(monkeypatch, factor):
    inverse = np.linalg.inv
    monkeypatch.setattr(np.linalg, "inv", lambda square: factor * inverse(square))
    assert not is_within(np.eye(2), 0, sizes=1.001)
    rng = np.random.default_rng(0)
    for _ in range(60):
        lines = against_the_last(rng.normal(size=(4, 2)))
        assert (cores.prove(lines) is None) == (cores.exact_weights(lines.integers()[1]) is None)


def test_cores_of_a_batch_are_judged_apart():
    X = [[0.5, 0], [2.5, 0], [1.5, 0], [1.5, 3], [1.5, 1], [1.5, 1], [4.5, 0]]
    matrix, winners = Matrix.from_array(np.array(X)), np.array([1, 1, 1, 0])

    def proved(*chosen):
        lines = [Lines(matrix, 1, np.array(rows), winners, 1 - winners) for rows in chosen]
        return [core is not None for core in cores.prove_many(lines)]

    inside, singular, flat = [0, 1, 3, 4], [3, 4, 5, 2], [0, 1, 6, 2]
    assert proved(singular, inside, [0, 1, 4, 3]) == [False, True, False]
    assert proved(flat, flat) == [False, False]


@pytest.mark.parametrize("kind", ["decimal", "long"])
def test_columns_that_are_equal_only_as_floats_are_two_equations(kind):
    X = 122 * np.random.default_rng(0).integers(-9, 10, (63, 60))
    X[:, 0] += np.arange(63)
    X[61] = X[:61].sum(axis=0) // 61
    X = np.c_[X, X[:, 0]]
    if kind == "decimal":
        X = X / 10
        other = X.copy()
        other[62, -1] = 1 / 3  # outside the core, and makes the whole column binary
    else:
        X = X.astype(object) * 10**20
        other = X.copy()
        other[0, -1] += 1
    assert cores.prove(against_the_last(X, 62)) is not None
    assert cores.prove(against_the_last(other, 62)) is None


def test_floats_prove_nothing_near_the_ends_of_their_range():
    for size, proved in ((1e-9, True), (1e-200, False)):
        equations = np.array([[[-1, 1, size], [-1, 0, 1]]])
        assert np.isfinite(cores._enclose(equations)).all() == proved
        assert is_within(np.diag([1, 1 / size]), 0) == proved
        assert is_within(np.diag([1, size]), 2) == proved


@pytest.mark.parametrize("count", [0, 1])
def test_a_basis_that_is_singular_in_decimals_is_not_regular(count):
    rng = np.random.default_rng(0)
    for _ in range(40):
        assert not is_within(np.outer(*rng.integers(1, 30, (2, 2))) / 10, count)
    assert is_within(np.array([[0.1, 0.3], [0.3, 0.8]]), count)


def test_a_triangle_has_nothing_above_its_diagonal():
    assert is_within(np.array([[1.0, 0], [1, 1]]), 2)
    assert not is_within(np.ones((2, 2)), 2)


@pytest.mark.parametrize("count", range(5))
def test_the_bound_covers_the_worst_signs(count):
    """It holds for any right side within the sizes, so the inverse counts in absolute values."""
    rng = np.random.default_rng(count)
    for _ in range(8):
        square = rng.normal(size=(4, 4))
        square[:count, :count] = np.tril(square[:count, :count])
        worst = np.abs(np.linalg.inv(square.T)).sum(axis=1) * 1e-9
        assert is_within(square, count, 1e-9)
        for k in range(4):
            assert not is_within(square, count, 1e-9, np.where(np.arange(4) == k, worst, 1))


def test_a_changed_pivot_counts_in_the_basis_and_the_residual():
    lines = against_the_last([[1, 2, 3], [5, 7, 11], [2, 1, 1], [4, 9, 2]])
    changes = tuple(Direction(np.array([j, 2]), np.array([2, -1], object)) for j in (0, 1))
    proof = Overlap(np.arange(4), np.array([1, 2, 3, 4], object), np.array([1, 3, 0]), 0, changes)
    assert proof.basis(lines).toarray().tolist() == [[1, 1, -1], [3, 1, -1], [1, 1, 3]]
    assert proof.residual(lines) == [-54, 2, -18]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("kind", ["all_pairs", "softmax"])
def test_weights_that_are_not_finite_prove_nothing(kind, bad):
    data = to_dataset([[-1], [1], [2]], [0, 1, 2])
    problem = pose(data, None, [kind])[0]
    weights = np.full(2 * problem.planes, bad)
    assert planes.prove_many(data, [problem], [weights]) == [None]
    assert planes.prove(Lines.of(data, problem), weights)[0] is None


@pytest.mark.parametrize("square", [Fraction(2), Fraction(1, 3), Fraction(9, 4), Fraction(10**61)])
def test_a_root_is_rounded_outwards_and_no_further(square):
    low, high = (margin._root(square, up) for up in (False, True))
    assert Fraction(low) ** 2 <= square <= Fraction(high) ** 2
    assert high == (low if square == Fraction(9, 4) else np.nextafter(low, np.inf))


@pytest.mark.parametrize("diagonal", [0.01, 1.0, 100.0])
def test_no_proof_relies_on_a_good_triangular_solve(monkeypatch, diagonal):
    square = np.array([[diagonal, 0], [diagonal, diagonal]])
    worst = np.array([2e-9, 1e-9]) / diagonal
    assert is_within(square, 2, 1e-9, 9 * worst)
    for shares in ([0.9, 0.9], [0.9, 1.1], [1e-3, 1e-3]):
        solved = worst * shares
        monkeypatch.setattr(linalg, "spsolve_triangular", lambda *_, solved=solved, **__: solved)
        assert not is_within(square, 2, 1e-9, np.array([worst[0], 1]))


def test_a_softmax_s_cores_are_those_that_exact_arithmetic_finds():
    """Where no line has score 0, the last plane's equations are left out."""
    rng, found = np.random.default_rng(0), set()
    for _ in range(400):
        count, lowest = rng.integers(2, 6), rng.integers(2)
        scores = np.array([rng.choice(np.arange(lowest, 4), 2, False) for _ in range(count)])
        matrix = Matrix.from_array(rng.integers(0, 2, (count, 1)) / 2)
        lines = Lines(matrix, 3, np.arange(count), *scores.T)
        found.add(is_core := cores.exact_weights(lines.integers()[1]) is not None)
        assert (cores.prove(lines) is not None) == is_core
    assert found == {True, False}
