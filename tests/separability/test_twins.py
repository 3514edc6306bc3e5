from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse import csr_array

import sepgpu
from sepgpu.engine import twins


def conflicts(X, y, form):
    matrix = sepgpu.check_all(form(X), y).dataset.matrix
    return [group.tolist() for group in twins.conflicting(matrix, np.arange(len(y)), y)]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("rows", [4, 40, 400])
def test_every_group_of_identical_rows_with_two_labels_is_found(form, rows):
    rng = np.random.default_rng(rows)
    X, y = rng.integers(0, 3, (rows, 4)), np.arange(rows) % 2
    alike = defaultdict(list)
    for number, row in enumerate(X.tolist()):
        alike[tuple(row)].append(number)
    assert conflicts(X, y, form) == [group for group in alike.values() if np.ptp(y[group])]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_rows_that_only_share_a_hash_are_no_twins(form, monkeypatch):
    monkeypatch.setattr(twins, "_keys", lambda matrix, rows: np.zeros(len(rows), np.uint64))
    y = np.array([0, 1, 0, 1])
    assert conflicts(np.array([[1, 0], [2, 0], [1, 0], [0, 1]]), y, form) == []
    assert conflicts(np.array([[1, 0], [2, 0], [0, 1], [1, 0]]), y, form) == [[0, 3]]
