"""Arrow's extension types, Hugging Face's Parquet, and folders of Parquet files."""

import json
import subprocess
import sys
import uuid
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from sepgpu.data.arrays import to_dataset
from sepgpu.data.sources import load
from sepgpu.errors import InputError

HUB = Path(__file__).parents[1] / "cases" / "hugging_face"
Y = [0, 1, 0, 1]
TENSORS = np.arange(48, dtype=np.float32).reshape(4, 2, 3, 2)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)


def every_form(array, **options):
    table = pa.table({"v": array, "y": Y})
    parquet.write_table(table, "a.parquet", row_group_size=3)
    yield load("a.parquet", **options)
    yield to_dataset(table, **options)
    yield to_dataset(table.to_pandas(types_mapper=pd.ArrowDtype), **options)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2)])
def test_a_tensor_is_flattened_in_its_logical_order(axes):
    tensors = TENSORS.transpose(axes)
    kind = pa.fixed_shape_tensor(pa.float32(), (2, 3, 2), permutation=[k - 1 for k in axes[1:]])
    stored = pa.FixedShapeTensorArray.from_numpy_ndarray(TENSORS).storage
    for data in every_form(pa.ExtensionArray.from_storage(kind, stored)):
        assert data.X.tolist() == tensors.reshape(4, -1).tolist()


def test_tensors_in_the_other_libraries(faults):
    path = faults / "files" / "pq_tensor2.parquet"
    for data in load(path), to_dataset(pl.read_parquet(path)), to_dataset(pd.read_parquet(path)):
        assert (data.columns, data.X[:2].tolist()) == (("emb[0]", "emb[1]"), [[0, 1], [2, 3]])
    nested = pl.DataFrame({"v": pl.Series(TENSORS), "y": Y})
    assert to_dataset(nested).X.tolist() == TENSORS.reshape(4, -1).tolist()
    with pytest.raises(InputError, match="lists within a list"):
        to_dataset(pa.table({"v": [[[1], [2, 3]], [[4, 5], [6]]], "y": [0, 1]}))


def test_other_extension_types():
    truth = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 1, -7, None], pa.int8()))
    for data in every_form(truth, drop_missing=True):
        assert data.X.ravel().tolist() == [0, 1, 1]
    money = pa.opaque(pa.int64(), "money", "postgres")
    for data in every_form(pa.ExtensionArray.from_storage(money, pa.array([5, 6, 7, 9]))):
        assert data.X.ravel().tolist() == [5, 6, 7, 9]
    ids = [uuid.UUID(int=k % 2) for k in range(4)]
    for data in every_form(pa.array([key.bytes for key in ids], pa.uuid())):
        assert data.columns == (f"v={ids[0]}", f"v={ids[1]}")
    runs = pa.RunEndEncodedArray.from_arrays([3, 4], [1.5, 2.5])
    assert to_dataset(pa.table({"v": runs, "y": Y})).X.ravel().tolist() == [1.5, 1.5, 1.5, 2.5]
    with pytest.raises(InputError, match="interval"):
        to_dataset(pa.table({"v": [pa.MonthDayNano([1, 2, 3])] * 4, "y": Y}))


def test_pandas_periods_are_the_same_whether_or_not_it_is_loaded():
    frame = pd.DataFrame({"m": pd.PeriodIndex(["2024-01", "2024-03"] * 2, freq="M"), "y": Y})
    frame["span"] = pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 5)] * 2)
    frame.to_parquet("a.parquet")
    assert load("a.parquet").columns == to_dataset(frame).columns
    script = "import sepgpu; print(sepgpu.load('a.parquet').columns)"
    alone = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert alone.stdout.decode().strip() == str(to_dataset(frame).columns)


def test_a_stored_index_is_no_feature():
    frame = pd.DataFrame({"x": [1, 2, 4, 8], "kind": Y}, [7, 3, 9, 1])
    frame.to_parquet("a.parquet")
    for table in pa.Table.from_pandas(frame), pl.read_parquet("a.parquet"):
        assert to_dataset(table).fingerprint == to_dataset(frame).fingerprint
    frame.rename_axis("patient").to_parquet("a.parquet")
    assert "'patient' was the index" in load("a.parquet").notices[0]


def test_sparks_far_dates():
    far = pa.array([datetime(9999, 12, 31), datetime(1970, 1, 2)] * 2)
    parquet.write_table(pa.table({"t": far, "y": Y}), "a", use_deprecated_int96_timestamps=True)
    assert load("a").X[:2, 0].tolist() == [2_932_896, 1]


def test_class_labels_have_names(faults):
    path = faults / "files" / "pq_hf_classlabel.parquet"
    with pytest.raises(InputError, match=r"row 2.* is missing"):
        load(path)
    table = parquet.read_table(path)
    for data in load(path, drop_missing=True), to_dataset(table, drop_missing=True):
        assert data.y.tolist() == ["neg", "pos", "pos", "neg", "pos"]
    described = {"info": {"features": {"y": {"_type": "ClassLabel", "names": ["only"]}}}}
    with pytest.raises(InputError, match=r"row 1.* is 1, but"):
        to_dataset(table.replace_schema_metadata({"huggingface": json.dumps(described)}))


def test_a_hugging_face_repository():
    data = load(HUB, label="tags", drop="label")
    assert data.split("test").X[0].tolist() == [12, 13, 14, 15] * 2
    assert (data.split("train").X[0, 0], set(data.tags)) == (0, {"neg", "pos"})
    data = load(HUB, drop="tags", drop_missing=True)
    assert data.y.tolist() == ["pos", "neg", "neg", "neg", "pos"]
    assert "one table" in data.notices[-1]


def test_a_folder_is_one_table(faults):
    assert load(faults / "files" / "pq_folder.parquet").X.shape == (6, 1)
    save("t/part.10.parquet", x=[3.5], y=[0])
    save("t/part.2.parquet", y=[0, 1], x=[1, 2])
    save("t/part.3.parquet", y=pa.nulls(0), x=pa.nulls(0))
    save("t/_temporary/part.0.parquet", x=[9], y=[9])
    Path("t/_SUCCESS").touch()
    Path("t/again").symlink_to(".")
    assert load("t").X.ravel().tolist() == [1, 2, 3.5]
    save("t/part.11.parquet", x=[2**53 + 1], y=[1])
    with pytest.raises(InputError, match="differ in a column's type"):
        load("t")
    save("t/part.11.parquet", z=[1], y=[1])
    with pytest.raises(InputError, match=r"part\.11\.parquet has the column 'x'"):
        load("t")
    Path("t/part.11.parquet").write_text("cut")
    with pytest.raises(InputError, match=r"damaged \(part\.11"):
        load("t")
    Path("t/_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        load("t")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_partitions_are_columns(library):
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 5], "year": [9, 9, 10, 10, 10]})
    frame["site"] = ["a/b c", "é", "a/b c", "é", None]
    if library == "pandas":
        frame.to_parquet("t", partition_cols=["year", "site"])
    else:
        pl.from_pandas(frame).write_parquet("t", partition_by=["year", "site"])
    data = load("t", label="site", drop_missing=True)
    rows = sorted(zip(data.X.tolist(), data.y.tolist(), strict=True))
    assert rows == [([1, 9], "a/b c"), ([2, 9], "é"), ([3, 10], "a/b c"), ([4, 10], "é")]
    assert data.X[:, 1].tolist() == [9, 9, 10, 10]


def test_images_with_a_table_of_notes_are_images():
    save("pictures/notes.parquet", x=[1], y=[0])
    for name in "ab":
        Path("pictures", name).mkdir()
        Image.new("L", (2, 2)).save(f"pictures/{name}/0.png")
    assert load("pictures").classes == ("a", "b")


@pytest.mark.parametrize("others", [["unsupervised"], ["test_matched", "test_mismatched"]])
def test_a_shard_names_any_split(others):
    for name in [*others, "test", "train"]:
        save(f"d/data/{name}-00000-of-00001.parquet", x=[1, 2, 3, 4], y=Y)
    assert list(load("d").splits) == ["train", "test", *others, "combined"]


def test_splits_are_not_pooled_in_silence():
    for name in ("train", "test", "extra"):
        save(f"d/{name}.parquet", x=[1, 2, 3, 4], y=Y)
    data = load("d")
    assert not data.splits
    assert "all are read as one table" in data.notices[0]


@pytest.mark.parametrize("part", ["{}-00000-of-00001.parquet", "{}/0000.parquet"])
def test_several_configurations_are_refused(part):
    for name in ("cola", "sst2"):
        for split in ("train", "test"):
            save(f"d/{name}/{part.format(split)}", x=[1, 2, 3, 4], y=Y)
    with pytest.raises(InputError, match="'cola', 'sst2': give one"):
        load("d")
    assert list(load("d/cola").splits) == ["train", "test", "combined"]
