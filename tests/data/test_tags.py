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
        pd.DataFrame({"cat": ["Yes", "yes", "no", "NO"], "dog": [1, 1, -1, 1]}),
        pl.DataFrame({"cat": ["+1", "1.0", "-1", "-1"], "dog": ["T", "T", "F", "T"]}),
        pd.DataFrame(HOT, columns=["cat", "dog"]).to_records(index=False),
        {"cat": [1, 1, 0, 0], "dog": np.array([True, True, False, True])},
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


@pytest.mark.parametrize("form", [list, np.int8, np.float16, sparse.csr_array, pd.Series])
def test_minus_one_is_no(form):
    signs = (2 * np.array(HOT) - 1).tolist()
    assert to_dataset(X, form(signs)).fingerprint == to_dataset(X, HOT).fingerprint


def test_several_label_columns(tmp_path):
    frame = pd.DataFrame({"dog": [1, 1, 0, 1], "x": [1, 2, 3, 4], "cat": ["y", "y", "n", "n"]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    np.save(tmp_path / "t.npy", frame.to_records(index=False, column_dtypes={"cat": "U1"}))
    every = [load(path, label=["cat", "dog"]) for path in tmp_path.iterdir()]
    every += [to_dataset(frame, ["cat", "dog"]), to_dataset(frame, label=frame.columns[::2])]
    every += [to_dataset(pl.from_pandas(frame), label=("CAT", 0, "dog"))]
    every += [to_dataset(frame, frame.columns[::2])]
    for data in every:
        assert (data.columns, data.fingerprint) == (("x",), to_dataset(X, TAGS).fingerprint)
    one = to_dataset(frame, label=["dog", "dog"])
    assert (one.classes, one.reading) == (("0", "1"), {"label": "dog"})
    assert to_dataset(frame[["x"]], ["x", "x", "z", "z"]).classes == ("x", "z")
    with pytest.raises(InputError, match="also has one entry for each row"):
        to_dataset(frame[1:3], ["cat", "dog"])
    with pytest.raises(InputError, match="no column 'cta'"):
        to_dataset(frame, ["cta", "dog"])
    with pytest.raises(InputError, match="name different columns"):
        to_dataset(frame, "cat", label="dog")


def test_a_categorical_label_column_has_a_tag_for_each_level():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "size": ["s", "m", None, "l"], "ill": [1, 0, 1, 1]})
    data = to_dataset(frame, ["size", "ill"], categorical="size", drop_missing=True)
    assert list(data.tags) == ["ill", "size=l", "size=m", "size=s"]
    assert (data.tag_counts, data.known_counts) == ([3, 1, 1, 1], [4, 3, 3, 3])


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.float32,
        np.bool_,
        sparse.csr_array,
        pd.Series,
        pd.DataFrame,
        lambda y: 2 * np.array(y) - 1,
    ],
)
def test_one_hot_labels_are_classes(form):
    labels = [2, 0, 1, 2]
    data = to_dataset(X, form(np.eye(3, dtype=int)[labels].tolist()))
    assert (data.classes, data.tags) == (("0", "1", "2"), {})
    assert data.fingerprint == to_dataset(X, labels).fingerprint


def test_every_column_is_a_tag_of_its_own():
    frame = pd.DataFrame({"1": [1, 1, 0, 0], "1.0": [1, 0, 1, 0], "never": 0, "always": 1})
    data = to_dataset(X, frame)
    assert dict(zip(data.tags, data.tag_counts, strict=True)) == frame.sum().to_dict()
    assert to_dataset(X, np.zeros((4, 2))).tag_counts == [0, 0]


PARTIAL = [[1, None], [0, 1], [None, None], [None, 0]]


@pytest.mark.parametrize(
    "y",
    [
        PARTIAL,
        [None if row == [None, None] else row for row in PARTIAL],
        np.array(PARTIAL, float),
        np.array(PARTIAL, object),
        2 * np.array(PARTIAL, float) - 1,
        np.ma.masked_equal([[1, 9], [0, 1], [9, 9], [9, 0]], 9),
        sparse.csr_array(np.array(PARTIAL, float)),
        pd.DataFrame(PARTIAL).astype("boolean"),
        pd.DataFrame([["yes", "NA"], ["no", "yes"], ["?", None], [None, "no"]]),
        pa.array(PARTIAL),
    ],
)
def test_an_unknown_tag_costs_no_row(y):
    data = to_dataset(X, y, drop_missing=True)
    names = ["{0}, unknown {1}", "{1}", "{}, unknown {0, 1}", "{}, unknown {0}"]
    assert (data.y.tolist(), data.tag_counts, data.known_counts) == (names, [1, 1], [2, 2])


def test_unknown_is_not_no():
    known = to_dataset(X, HOT)
    unknown = to_dataset(X, [[1, 1], [1, 1], [0, 0], [None, 1]], drop_missing=True)
    assert known.fingerprint != unknown.fingerprint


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
        ([[1, 2, 2]] * 4, "repeats a number"),
        ([[1, 1], [0, 1], [-1, 1], [1, 1]], "column 0 has both 0 and -1"),
        (sparse.csr_array([[1, 1], [1, 0], [1, -1], [1, 1]]), "column 1 has both 0 and -1"),
        ([[1, 1], [0, None], [0, 1], [1, 1]], "tag '1' of row 1 is missing.*--drop-missing"),
        ({"a": [0, 1, 0, 1], "b": [0, 1]}, "'b' have shape"),
        (pd.DataFrame(HOT, columns=["a", "a"]), "two columns of labels are named 'a'"),
        (pd.DataFrame({"a": [0, 1, 2, 1], "b": 1}), "row 2, column 'a' is '2'"),
        (np.array(HOT) * 2, "has 2 in row 0, column 0"),
        (np.array([["a", "b"]] * 4), "has shape"),
        (np.zeros((4, 2, 2)), "has shape"),
        (pd.DataFrame({"a": [*"uvuv"], "b": 1}), "row 0, column 'a' is 'u'"),
        ([[]] * 4, "no row a tag"),
        (TAGS[:3], "X has 4 rows"),
    ],
)
def test_what_is_not_tags(y, message):
    with pytest.raises(InputError, match=message):
        to_dataset(X, y)


@pytest.mark.parametrize("word", ["None", "N/A", "-"])
def test_a_value_label_that_reads_like_a_gap_keeps_its_code(tmp_path, word):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "c": [0, 1, 0, 1], "h": [0, 1, 0, 9]})
    named = {"h": {0: word, 1: "Some", 9: "Missing"}}
    write = pytest.importorskip("pyreadstat").write_sav
    write(table, tmp_path / "t.sav", variable_value_labels=named)
    data = load(tmp_path / "t.sav", label=["c", "h"], drop_missing=True)
    assert (data.tag_counts, data.known_counts) == ([2, 1], [4, 3])


@pytest.mark.parametrize("h", [["yes", "none", "yes"], pd.Categorical(["1", "-", "1"])])
def test_a_word_that_may_mean_no_is_not_dropped(h):
    table = pd.DataFrame({"x": [1, 2, 3], "c": [0, 1, 0], "h": h})
    with pytest.raises(InputError, match="recode it"):
        to_dataset(table, ["c", "h"], drop_missing=True)
