"""Arrays and data frames given in Python."""

from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from sepgpu.data.arrays import to_dataset
from sepgpu.errors import InputError

pytestmark = pytest.mark.smoke

ROWS = [[1.0, 0.5], [0.0, -2.0], [3.0, 0.0]]
Y = [1, 0, 1]


def polars(columns):
    return pytest.importorskip("polars").DataFrame(columns)


class Device:
    """Stands in for a CuPy array, which refuses to be converted implicitly."""

    __module__ = "cupy._core.core"

    def __init__(self, values):
        self.get = lambda: np.array(values)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")


def bfloat16(rows):
    return pytest.importorskip("jax.numpy").array(rows, "bfloat16")


def tensor(rows):
    return pytest.importorskip("tensorflow").constant(rows)


def sparse_tensor(rows):
    return pytest.importorskip("tensorflow").sparse.from_dense(rows)


FORMS = [
    list, np.float16, np.longdouble, np.ma.array, sparse.coo_matrix, sparse.lil_array, Device,
    pd.DataFrame, bfloat16, tensor, sparse_tensor,
    lambda rows: np.array(rows, ">f8"),
    lambda rows: np.array(rows, object),
    lambda rows: np.array(rows, str),
    lambda rows: sparse.csr_matrix(rows).todense(),
    lambda rows: np.rec.fromrecords(list(map(tuple, rows))),
    lambda rows: pd.DataFrame(rows).convert_dtypes(),
    lambda rows: pd.DataFrame(rows).astype(pd.SparseDtype(float, 0)),
    lambda rows: polars(np.array(rows)),
]  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(form):
    data = to_dataset(form(ROWS), Y)
    assert (data.matrix.dense().tolist(), data.y.tolist()) == (ROWS, ["1", "0", "1"])
    assert data.fingerprint == to_dataset(np.array(ROWS), Y).fingerprint


def test_plain_arrays_are_not_copied_and_images_are_flattened_by_row():
    images = np.arange(18.0).reshape(3, 2, 3)
    data = to_dataset(images, Y)
    assert np.shares_memory(data.X, images) and data.X[1].tolist() == [6, 7, 8, 9, 10, 11]
    assert data.image_shape == (2, 3)
    assert to_dataset(images, Y, drop=["0"]).image_shape is None
    assert to_dataset([5, 6, 7], Y).X.tolist() == [[5], [6], [7]]


@pytest.mark.parametrize(
    "y",
    [
        [10, 2, 10],
        [10.0, 2, "10"],
        np.float32([[10], [2], [10]]),
        np.array([b"10", b"2", b"10"]),
        pd.Series([10, 2, 10], dtype="Int8"),
        pd.Series([10.0, 2.0, 10.0], dtype="category"),
        pd.Categorical(["10", "2", "10"], ["7", "10", "2"]),
        pd.Index([10, 2, 10]),
        pd.array([10, 2, 10]),
        pd.DataFrame({"y": ["10", "2", "10"]}),
        pa.array([10, 2, 10]),
        Device([10, 2, 10]),
    ],
)
def test_the_same_labels_give_the_same_text(y):
    data = to_dataset(ROWS, y)
    assert (data.classes, data.codes.tolist()) == (("2", "10"), [1, 0, 1])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([2**53, 2**53 + 1, 0.5], ("0.5", str(2**53), str(2**53 + 1))),
        ([0.3, 0.1 + 0.2, -0.0], ("0", "0.3", "0.30000000000000004")),
        (np.float32([0.1, 0.2, 0.1]), ("0.1", "0.2")),
        (["01", "1", "a"], ("01", "1", "a")),
        (["a", "a ", "A"], ("A", "a", "a ")),
        (["NA", "None", "nan"], ("NA", "None", "nan")),
        ([True, False, True], ("False", "True")),
        ([date(2024, 1, d) for d in (2, 1, 2)], ("2024-01-01", "2024-01-02")),
    ],
)
def test_distinct_labels_stay_apart(y, classes):
    assert to_dataset(ROWS, y).classes == classes


def test_a_null_does_not_merge_long_labels():
    data = to_dataset(ROWS, pd.array([2**60, 2**60 + 1, None]), drop_missing=True)
    assert data.classes == (str(2**60), str(2**60 + 1))


def test_python_numbers_stay_exact():
    rows = [[10**30 + 1, Decimal("0.1"), 2**53 + 1], [0, Fraction(1, 4), 0.0], [True, 2, 1]]
    data = to_dataset(rows, Y)
    integers, units = data.matrix.exact(np.array([0]), np.arange(3))
    assert (integers[0] * units).tolist() == [10**30 + 1, Fraction(1, 10), 2**53 + 1]
    assert to_dataset([[2**53 + 1, 0.5]] * 3, Y).X[0].tolist() == [2**53 + 1, 0.5]


@pytest.mark.parametrize("frame", [pd.DataFrame, polars, pa.table])
def test_frames(frame):
    columns = {
        "t": [2**60 + 1, 0, 5],
        "x": [0.1, 0.2, 0.3],
        "ok": [True, False, True],
        "day": [date(1970, 1, 3), date(1970, 1, 1), date(1969, 12, 31)],
        "at": np.array([1, 2, 1704067200 * 10**9 + 1], "M8[ns]"),
        "price": [Decimal("1.10"), Decimal("2.00"), Decimal("0.25")],
        "region": ["NA", "EU", "NA"],
        "kind": ["b", "a", "b"],
    }
    data = to_dataset(frame(columns), "kind")
    assert data.columns == ("t", "x", "ok", "day", "at", "price", "region=EU", "region=NA")
    assert data.X[0].tolist() == [2**60 + 1, 0.1, 1, 2, 1, 1.1, 0, 1]
    assert data.X[2, 4] == 1704067200 * 10**9 + 1 and data.y.tolist() == ["b", "a", "b"]
    assert "'day' is read as days since 1970-01-01" in str(data.notices)
    assert data.matrix.decimal[[1, 5]].all()


@pytest.mark.parametrize("frame", [lambda c: pd.DataFrame(c, dtype="Int64"), polars, pa.table])
def test_nulls_do_not_round_their_column(frame):
    table = frame({"x": [9, 2**60 + 1, None, 3], "y": [0, 0, 1, 1]})[1:]
    with pytest.raises(InputError, match="row 1, column 'x' is missing"):
        to_dataset(table, "y")
    data = to_dataset(table, "y", drop_missing=True)
    assert (data.X.tolist(), data.row_numbers.tolist()) == ([[2**60 + 1], [3]], [0, 2])


def test_a_declared_category_is_coded_even_if_it_holds_numbers():
    X = pd.DataFrame({"dose": pd.Categorical([10, 2, 10]), "age": pd.cut([1, 1, 9], [0, 5, 10])})
    assert to_dataset(X, Y).columns == ("dose=2", "dose=10", "age=(0, 5]", "age=(5, 10]")


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, np.ma.masked_invalid])
def test_gaps(form):
    X = form(np.array([[1, 2], [3, np.inf], [5, 6], [7, 8]]))
    with pytest.raises(InputError, match="row 1, column 1 is missing or infinite"):
        to_dataset(X, [0, 1, 0, 1])
    data = to_dataset(X, [0, 2, None, 1], drop_missing=True)
    assert (data.matrix.dense().tolist(), data.classes) == ([[1, 2], [7, 8]], ("0", "1"))
    assert data.row_numbers.tolist() == [0, 3]
    assert to_dataset(X, [0, 1, 0, 1], drop=["1"]).columns == ("column 0",)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([], [], "no rows"),
        (pd.DataFrame({"x": []}), [], "no rows"),
        (np.zeros((3, 0)), Y, "no columns"),
        ("data.csv", Y, "not an array"),
        ([[1, 2], [3], [4, 5]], Y, "row 1 of X has 1 values"),
        (ROWS, [0, 1], r"shape \(2,\), and X has 3 rows"),
        (ROWS, np.eye(3) / 2, "argmax"),
        (ROWS, ["a", np.nan, "b"], "label of row 1 is missing"),
        (ROWS, [0, np.inf, 1], "label of row 1 is missing"),
        (ROWS, np.ma.array(Y, mask=[0, 0, 1]), "label of row 2 is missing"),
        (ROWS, pd.Series(["a", None, "b"]), "label of row 1 is missing"),
        (np.ones((3, 1), complex), Y, "complex128"),
        ([[1], [None], [2]], Y, "row 1, column 0 is missing"),
        ([[1], ["one"], [2]], Y, "row 1, column 0: 'one' is a stray word"),
        ([[2**53 + 1], [0.5], [1]], Y, "row 0, column 0: the value would be rounded"),
        ([[Fraction(1, 3)], [0], [1]], Y, "would be rounded"),
        (pd.DataFrame({"v": [[1], [2], [3, 4]]}), Y, "row 2, column 'v'.*a list of 2"),
        (pd.DataFrame({"t": pd.to_datetime(["2024", None, "2025"])}), Y, "row 1, column 't'"),
        (np.zeros((50, 1)), np.linspace(0, 1, 50), "looks continuous"),
        (np.zeros((500, 1)), np.arange(500), "looks continuous"),
        (np.broadcast_to(0, (10**9, 1)), Y, "limit is 100,000,000"),
        (sparse.csr_array((3, 10**7)), Y, "limit is 2,000,000"),
    ],
)
def test_bad_input(X, y, message):
    with pytest.raises(InputError, match=message):
        to_dataset(X, y)


def test_a_thousand_classes_and_one_class_are_read():
    assert to_dataset(np.zeros((2002, 1)), np.arange(2002) // 2).classes[-1] == "1000"
    assert to_dataset(ROWS, ["a"] * 3).classes == ("a",)
