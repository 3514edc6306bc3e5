"""Labels that give each row a set of tags."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from sepgpu.data.arrays import to_dataset
from sepgpu.data.sources import load
from sepgpu.errors import InputError

X = [[1], [2], [3], [4]]
TAGS = [["cat", "dog"], ["dog", "cat"], [], ["dog"]]
HOT = [[1, 1], [1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    "y",
    [
        TAGS,
        list(map(set, TAGS)),
        [tuple(tags * 2) for tags in TAGS],
        np.array(TAGS, object),
        pd.Series(TAGS),
        pl.Series(TAGS),
        pa.array(TAGS),
        pd.DataFrame(HOT, columns=["cat", "dog"])[["dog", "cat"]].astype(bool),
    ],
)
def test_a_set_of_tags_is_one_class(y):
    data = to_dataset(X, y)
    assert data.y.tolist() == ["{cat, dog}", "{cat, dog}", "{}", "{dog}"]
    assert list(data.tags.items()) == [("cat", (1,)), ("dog", (1, 2))]
    assert data.fingerprint == to_dataset(X, TAGS).fingerprint


@pytest.mark.parametrize(
    "form", [list, np.array, np.float32, np.bool_, sparse.csr_matrix, sparse.coo_array, pd.Series]
)
def test_multi_hot(form):
    assert (
        to_dataset(X, form(HOT)).fingerprint == to_dataset(X, [[1, 0], {0, 1}, [], [1]]).fingerprint
    )


def test_files(tmp_path):
    records = [{"tags": tags, "x": x} for tags, (x,) in zip(TAGS, X, strict=True)]
    (tmp_path / "a").write_text("\n".join(map(json.dumps, records)))
    pd.DataFrame(records).to_parquet(tmp_path / "b")
    for name in "ab":
        assert load(tmp_path / name, label="tags").fingerprint == to_dataset(X, TAGS).fingerprint


def test_tags_are_not_their_names():
    tagged = to_dataset(X, TAGS)
    named = to_dataset(X, tagged.y)
    assert named.tags == {} and named.fingerprint != tagged.fingerprint
    assert len(to_dataset(X, [["a, b"], ["a", "b"], ["a", "b"], ["a, b"]]).classes) == 2
    assert to_dataset(X, [[0], [1], [0], [1]]).tags == {}


def test_limits_count_tags_and_not_sets():
    marks = (np.arange(4096)[:, None] >> np.arange(12)) & 1
    data = to_dataset(np.zeros((4096, 1)), marks)
    assert (len(data.classes), list(data.tags)) == (4096, list(map(str, range(12))))
    with pytest.raises(InputError, match="limit is 2,000"):
        to_dataset(np.zeros((2001, 1)), [{f"t{k}"} for k in range(2001)])


def test_a_dropped_row_takes_its_tags_along():
    data = to_dataset(X, [["a"], None, ["c", None], ["a", "b"]], drop_missing=True)
    assert (list(data.tags), data.row_numbers.tolist()) == (["a", "b"], [0, 3])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([["a"], "b", ["a"], []], "row 1 stands alone"),
        ([[["a"]], [["b"], []], [], []], "lists within a list"),
        ([{"a": 1}] * 4, "row 0 is a dict"),
        ([[0.2, 0.8]] * 4, "fractions.*argmax"),
        ([[1, -1, -1]] * 4, "repeats a number"),
        (np.array(HOT) * 2, "has 2 in row 0, column 0"),
        (np.array([["a", "b"]] * 4), "has shape"),
        (np.zeros((4, 2, 2)), "has shape"),
        (pd.DataFrame({"a": [*"uvuv"], "b": 1}), "'a' is not numbers"),
        ([[]] * 4, "no row a tag"),
        (np.zeros((4, 2)), "no row a tag"),
        (TAGS[:3], "X has 4 rows"),
    ],
)
def test_what_is_not_tags(y, message):
    with pytest.raises(InputError, match=message):
        to_dataset(X, y)
