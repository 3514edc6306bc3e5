"""The checker's elimination passes over rows, and must never pass over one that counts."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import sepgpu
from sepgpu.data.matrix import Matrix
from sepgpu.proof.models.elimination import IntegerRows, Solutions, solve


def integer_rows(X):
    return IntegerRows.of(Matrix.from_array(csr_array(X)))


def rank(X):
    return len(
        solve(Solutions(), integer_rows(X), np.arange(len(X)), range(X.shape[1]), list).solved
    )


@pytest.mark.parametrize("count", [700, 30_000])
@pytest.mark.parametrize("odd", [(1, 2, 1), (2, 1, 1), (1, 1, 2), (1, 1, -1)], ids=str)
def test_a_lone_independent_row_counts_wherever_it_is(count, odd):
    for place in (0, 258, 259, 260, 517, 518, 519, count - 1):
        X = np.ones((count, 3))
        X[place] = odd
        assert rank(X) == 2, place


def test_every_row_that_fails_the_random_test_counts():
    X = np.ones((700, 4))
    X[-3:] += np.eye(3, 4)
    assert rank(X) == 4


def test_more_independent_rows_than_a_batch_holds():
    X = (np.eye(900) - np.eye(900, k=1))[:-1].repeat(2, axis=0)
    assert rank(X) == 899


def test_rows_are_zero_just_where_their_products_are():
    rng = np.random.default_rng(0)
    X, weights = rng.integers(-1, 2, (80, 5)), np.array([2, -2, 0, 1, -1], object)
    X[0] = 0
    for rows in (np.append(0, rng.permutation(80)[:20]) for _ in range(20)):
        assert integer_rows(X).is_zero(rows, weights).tolist() == (X[rows] @ weights == 0).tolist()


def test_a_sample_is_a_solution_and_not_a_special_one():
    solutions = Solutions()
    solutions.require_zero({0: 3, 1: -2, 2: 5})
    solutions.require_zero({3: 7, 1: 4, 0: 1})
    beta = solutions.sample(5)
    assert (beta @ [3, -2, 5, 0, 0], beta @ [1, 4, 0, 7, 0]) == (0, 0)
    assert len({*beta, 0}) == 6


def test_each_column_is_scaled_as_a_whole():
    X = np.array([[0.1, 1 / 3, 2], [0.25, 2 / 3, 0], [3, 1 / 6, 7], [0, 4 / 3, 1e20]])
    forms = list(integer_rows(X).forms(np.arange(4)))
    for j, ratios in enumerate([(2, 5, 60, 0), (2, 4, 1, 8), (2, 0, 7, 10**20)]):
        column = [form.get(j, 0) for form in forms]
        assert [entry * ratios[0] for entry in column] == [r * column[0] for r in ratios]


@pytest.mark.parametrize("fraction", [1.25, 1.75])
def test_no_fraction_is_taken_for_a_whole_number(fraction):
    first, second = integer_rows(np.array([[1], [fraction]])).forms(np.arange(2))
    assert second[0] == fraction * first[0]


def test_a_column_that_differs_only_in_the_last_rows_is_not_aliased():
    x = np.arange(1000) // 2 % 7 + 1
    table = pd.DataFrame({"y": np.arange(1000) % 2, "x": x, "z": x})
    table.loc[998:, "z"] = 9
    good = sepgpu.check_model(table, "y ~ x + z").certificate
    assert (good["aliased"], good["not_finite"]) == ([], [])
    assert not sepgpu.verify(table, good | {"aliased": [{"level": None, "term": "z"}]})
