"""Files of named arrays, tensors, Hugging Face's data sets, and the names of rows."""

import json
import re
import zipfile
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import sepgpu
from sepgpu.data.arrays import to_dataset

X = np.arange(12, dtype=np.float32).reshape(6, 2) / 4
Y = np.array([0, 0, 0, 1, 1, 1])
IDS = np.arange(6) + 100
TYPES = {"float32": "F32", "int64": "I64", "bfloat16": "BF16", "float8_e5m2": "F8_E5M2"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_safetensors(path, arrays, length=0):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for key, array in arrays.items():
        offsets = [len(data), len(data := data + array.tobytes())]
        kind = TYPES[array.dtype.name]
        header[key] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header).encode().ljust(length)
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_npz(path, arrays):
    with Path(path).open("wb") as file:
        np.savez(file, **arrays)


@pytest.fixture(params=[save_npz, save_safetensors, save_hdf5])
def load(request):
    """Saves arrays in each format, under a name that does not tell it, and reads them."""

    def saved_and_loaded(arrays, **options):
        request.param("data.bin", arrays)
        return sepgpu.load("data.bin", **options)

    return saved_and_loaded


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"X": X, "y": Y, "other": -X}, {}),
        ({"embeddings": X, "labels": Y, "ids": IDS}, {}),
        ({"arr_0": X, "arr_1": Y}, {}),
        ({"emb": X, "digit": Y, "ids": IDS, "centres": X[:2]}, {}),
        ({"a": -X, "b": X, "targets": Y}, {"array": "b"}),
        ({"h": X, "labels": 1 - Y, "pos": Y}, {"label": "pos"}),
        ({"a/x": -X, "a/y": 1 - Y, "b/x": X, "b/y": Y}, {"array": "b/x"}),
        ({"x_train": -X, "y_train": 1 - Y, "x_val": X, "y_val": Y}, {"array": "x_val"}),
        ({"table": np.c_[X, Y].astype(np.float32)}, {"label": 2}),
    ],
)
def test_the_rows_and_the_labels_are_found(load, arrays, options):
    data = load(arrays, **options)
    assert data.fingerprint == to_dataset(X, Y).fingerprint
    assert data.reading == {name: str(value) for name, value in options.items()}


@pytest.mark.parametrize("key", ["{0}_{1}", "{1}_{0}", "{1}/{0}", "{0}{2}"])
def test_splits_and_ids(load, key):
    parts = {"train": slice(4), "test": slice(4, 6), "val": slice(1)}
    arrays = {
        key.format(name, split, split.title()): array[rows]
        for name, array in {"features": X, "labels": Y, "uid": IDS}.items()
        for split, rows in parts.items()
    }
    data = load(arrays, id="uid")
    assert (data.splits["test"], data.X.tolist()) == (range(4, 6), X.tolist())
    assert data.split("test").names_of([1]) == ["105"]
    assert any(notice.startswith("Left out") for notice in data.notices)
    assert load(arrays).names_of([3, 5]) == ["train 3", "test 1"]


@pytest.mark.parametrize(
    ("arrays", "options", "words"),
    [
        ({"a": X, "b": X, "y": Y}, {}, "several arrays of rows, 'a', 'b': choose with array="),
        ({"a": X, "y": Y}, {"array": "c"}, "no array 'c'; choose from 'a', 'y'"),
        ({"a": X, "y": Y}, {"label": "c"}, "no array 'c'"),
        ({"a": X, "b": Y, "c": Y}, {}, "the labels with label="),
        ({"a": X, "ids": IDS}, {}, "the labels with label="),
        ({"a": X, "y": Y[:5]}, {}, "one label a row"),
        ({"a": X, "y": Y, "k": IDS[:5]}, {"id": "k"}, "one id a row"),
    ],
)
def test_nothing_doubtful_is_guessed(load, arrays, options, words):
    with pytest.raises(sepgpu.InputError, match=words):
        load(arrays, **options)


def test_an_array_that_is_not_read_matters_only_if_it_is_needed():
    np.savez("a.npz", emb=X, labels=Y, notes=Y.astype(object))
    assert sepgpu.load("a.npz").X.tolist() == X.tolist()
    np.savez("a.npz", emb=X.astype(object), labels=Y)
    with pytest.raises(sepgpu.InputError, match="emb holds pickled"):
        sepgpu.load("a.npz")


def test_labels_in_a_file_of_their_own(load):
    np.save("y.npy", Y)
    assert load({"a": X}, labels="y.npy").codes.tolist() == Y.tolist()


@pytest.mark.parametrize("save", [save_safetensors, save_hdf5])
@pytest.mark.parametrize("kept", [12, -3])
def test_a_file_that_was_cut_short(save, kept):
    save("a.bin", {"X": X, "y": Y})
    Path("a.bin").write_bytes(Path("a.bin").read_bytes()[:kept])
    with pytest.raises(sepgpu.InputError, match="is damaged"):
        sepgpu.load("a.bin")


@pytest.mark.parametrize("kind", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_short_floats_are_exact_though_the_file_begins_like_a_pickle(kind):
    short = (X + 0.1).astype(kind)
    save_safetensors("a.bin", {"X": short, "y": Y}, length=0x180)
    assert sepgpu.load("a.bin").X.tolist() == short.astype(float).tolist()


def test_hdf5_text_and_other_files():
    save_hdf5("a.h5", {"X": X, "y": list("ééébbb"), "path": np.array(list("uvwxyz"), "S")})
    data = sepgpu.load("a.h5", id="path")
    assert (data.classes, data.names_of([1])) == (("b", "é"), ["v"])
    X.tofile("raw")
    with h5py.File("b.h5", "w") as file:
        file.create_dataset("X", X.shape, X.dtype, external="raw")
        file["y"] = Y
    with pytest.raises(sepgpu.InputError, match="in other files"):
        sepgpu.load("b.h5")


@pytest.mark.parametrize("name", ["a.pt", "a.bin"])
def test_pytorchs_files_get_a_line_that_converts_them(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("a/data.pkl", b"\x80")
    with pytest.raises(sepgpu.InputError, match="never loaded") as refusal:
        sepgpu.load(name)
    line = re.search("`(.*)`", str(refusal.value))[1]
    assert {name, "a.safetensors"} <= set(compile(line, "", "exec").co_consts)


@pytest.mark.smoke
@pytest.mark.parametrize("library", ["jax.numpy", "torch"])
def test_tensors_as_rows_labels_and_class_names(library):
    xp = pytest.importorskip(library)
    rows, labels = xp.asarray(X, dtype=xp.bfloat16), xp.asarray(Y, dtype=xp.bfloat16)
    forms = [(rows, labels), (list(rows), list(labels)), (pd.DataFrame({"e": list(rows)}), labels)]
    assert {to_dataset(*form).fingerprint for form in forms} == {to_dataset(X, Y).fingerprint}
    results = sepgpu.check_all(rows, labels, classes=labels[2:4], referee="off")
    assert results[labels[0], labels[5]].verdict == "separable"


def test_hugging_face():
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"e": X, "label": Y})
    rows = rows.cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    data = to_dataset(datasets.DatasetDict(train=rows.select([5, 0]), test=rows), "label")
    assert data.split("train").X.tolist() == X[[5, 0]].tolist()
    assert data.split("train").y.tolist() == ["yes", "no"]
    assert to_dataset(rows["e"], rows["label"]).X.tolist() == X.tolist()


def test_an_id_is_no_feature_nor_the_label_and_stays_as_written():
    Path("a.csv").write_text("x,kind,code\n1,a,007\n,a,008\n3,b,009\n")
    data = sepgpu.load("a.csv", id="code", drop_missing=True)
    assert (data.columns, data.classes, data.names_of([0, 1])) == (
        ("x",),
        ("a", "b"),
        ["007", "009"],
    )
    assert to_dataset(np.c_[IDS, Y], Y, id=0).names_of([2]) == ["102"]


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (None, None),
        (IDS[::-1], ["104"]),
        (range(10, 16), ["11"]),
        (list("uvwxyz"), ["v"]),
        (pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]), ["a 2"]),
    ],
)
def test_a_frames_index_names_its_rows(index, names):
    frame = pd.DataFrame({"x": X[:, 0], "label": Y}, index)
    frame.to_parquet("a.parquet", index=index is not None)
    assert to_dataset(frame).names_of([1]) == sepgpu.load("a.parquet").names_of([1]) == names


@pytest.mark.parametrize("text", ["x,y\n−1,a\n2,b\n", "x,y\n1,é\n2,b\n", "x,y\n1,猫\n2,b\n"])
def test_valid_utf8_is_read_as_utf8(text):
    Path("a.csv").write_text(text, "utf-8")
    data = sepgpu.load("a.csv")
    value, label = text.splitlines()[1].replace("−", "-").split(",")
    assert (data.X[0].tolist(), data.y[0]) == ([int(value)], label)


def test_tensors_that_share_bytes_are_refused(faults):
    with pytest.raises(sepgpu.InputError, match="'X' and 'y' share bytes"):
        sepgpu.load(faults / "files" / "st_overlap.safetensors")
