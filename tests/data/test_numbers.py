"""What a number means: numbers.py, matrix.py, dataset.py and fingerprint.py."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array, csr_array

from sepgpu.data import numbers
from sepgpu.data.dataset import Dataset
from sepgpu.data.fingerprint import fingerprint
from sepgpu.data.matrix import Matrix
from sepgpu.errors import InputError

FLOATS = st.floats(allow_nan=False, allow_infinity=False)
TYPED = st.builds("{}e{}".format, st.integers(-(10**16), 10**16), st.integers(-330, 290)).map(float)


def short_by_repr(values):
    return [len(Decimal(repr(v)).normalize().as_tuple().digits) <= 15 for v in values]


def meaning(matrix):
    rows, columns = map(np.arange, matrix.shape)
    integers, units = matrix.exact(rows, columns)
    return [[k * unit for k, unit in zip(row, units, strict=True)] for row in integers.tolist()]


@settings(max_examples=200)
@given(st.lists(FLOATS | TYPED, min_size=1, max_size=20))
def test_prints_short_agrees_with_repr(values):
    assert numbers.prints_short(np.array(values)).tolist() == short_by_repr(values)


def test_prints_short_around_powers_and_on_random_decimals():
    rng = np.random.default_rng(0)
    centres = [float(f"{m}e{k}") for k in range(-323, 308) for m in (1, "9.99999999999999")]
    centres += [2.0**k for k in range(-1074, 1024)]
    for digits in (1, 14, 15, 16):
        tops, powers = rng.integers(10**digits, size=3000), rng.integers(-30, 10, 3000)
        centres += [float(f"{top}e{power}") for top, power in zip(tops, powers, strict=True)]
    values = np.concatenate([centres, np.nextafter(centres, 0), np.nextafter(centres, np.inf)])
    assert numbers.prints_short(values).tolist() == short_by_repr(values.tolist())


@given(st.lists(FLOATS | TYPED, min_size=1, max_size=30), st.sampled_from([np.asarray, csr_array]))
def test_a_column_means_its_decimals_only_if_all_are_short(values, form):
    decimal = all(short_by_repr(values))
    expected = [[Fraction(repr(v) if decimal else v)] for v in values]
    assert meaning(Matrix.from_array(form(np.array(values)[:, None]))) == expected
    assert meaning(Matrix.from_columns([np.array(values)])) == expected


def test_a_part_keeps_the_reading_of_the_whole():
    values = np.full((100_000, 2), 0.1)
    values[-1, 1] = 1 / 3
    part = Matrix.from_array(values).take(slice(0, 1))
    assert meaning(part) == [[Fraction(1, 10), Fraction(0.1)]]
    assert meaning(part.select(np.array([1]))) == [[Fraction(0.1)]]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("value", [np.int64(-(2**63)), np.int64(2**53 + 1), np.uint64(2**64 - 1)])
def test_64_bit_integers_are_exact(form, value):
    matrix = Matrix.from_array(form(np.array([[1, value], [0, 0]], value.dtype)))
    assert meaning(matrix) == [[1, int(value)], [0, 0]]
    assert meaning(matrix.select(np.array([1])).take(np.array([1, 0]))) == [[0], [int(value)]]


def test_each_column_is_read_by_its_own_type():
    single, huge = np.float32([0.1]), np.array([10**30 + 1], object)
    matrix = Matrix.from_columns([single, np.array([0.1]), huge, np.array([True])])
    assert meaning(matrix) == [[Fraction(float(single[0])), Fraction(1, 10), 10**30 + 1, 1]]
    mixed = Matrix.from_columns([np.int32([2**24 + 1]), np.float32([0.5]), np.uint64([3])])
    assert meaning(mixed) == [[2**24 + 1, Fraction(1, 2), 3]]


def test_touched_sums_duplicates_and_skips_stored_zeros():
    matrix = Matrix.from_array(coo_array(([1, 2, 0], ([0, 0, 0], [2, 2, 1])), (2, 4)))
    columns, block = matrix.touched(np.array([0, 1]))
    assert (columns.tolist(), block.tolist()) == ([2], [[3], [0]])


@pytest.mark.parametrize(("column", "place"), [([1.5, 0.25], 0.01), ([3.0], 1), ([2e-30], 1e-30)])
def test_last_place(column, place):
    assert numbers.last_place(np.array(column)) == pytest.approx(place, abs=0, rel=1e-12)


def digest(values, codes=None, classes=("a", "b")):
    codes = np.arange(values.shape[0]) % 2 if codes is None else codes
    return fingerprint(Matrix.from_array(values), codes, classes)


@pytest.mark.parametrize("density", [0.01, 0.9])
def test_fingerprint_follows_values_not_storage(density):
    rng = np.random.default_rng(1)
    X = rng.integers(1, 256, (600, 500)) * (rng.random((600, 500)) < density)
    forms = [X.astype("u1"), X.astype("f4"), np.asfortranarray(X), csr_array(X), -(-X * 1.0)]
    assert {digest(form) for form in forms} == {digest(X)}
    assert digest(X, 1 - np.arange(600) % 2, ("b", "a")) == digest(X)
    changed = X.copy()
    changed[-1, -1] += 1
    assert len({digest(X), digest(changed), digest(X[::-1]), digest(X, classes=("a", "c"))}) == 4


def test_fingerprint_sees_what_float64_would_round():
    assert digest(np.array([[2**60], [0]])) != digest(np.array([[2**60 + 1], [0]]))


def test_splits():
    matrix = Matrix.from_array(np.array([[2**60 + 1], [2], [3]]))
    splits = {"train": range(2), "test": range(2, 3), "combined": range(3)}
    data = Dataset(matrix, np.array([0, 1, 1]), ("a", "b"), splits=splits)
    assert data.split("combined") is data
    assert data.split("train").X.tolist() == [[2**60 + 1], [2]]
    assert (data.split("test").y.tolist(), data.split("test").counts.tolist()) == (["b"], [0, 1])
    with pytest.raises(InputError, match="choose from train, test, combined"):
        data.split("dev")
