"""Binary files, folders and named data sets."""

import gc
import gzip
import hashlib
import io
import pickle
import shutil
import socket
import struct
import subprocess
import sys
import threading
import zipfile
from datetime import datetime
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from sepgpu.data import limits
from sepgpu.data.named import mnist
from sepgpu.data.sources import default_data, load
from sepgpu.errors import InputError

IMAGES = np.random.default_rng(0).integers(256, size=(5, 2, 3), dtype=np.uint8)
ROWS = IMAGES.reshape(5, 6).tolist()
Y = np.uint8([3, 1, 3, 1, 2])
KERAS = {"x_train": IMAGES[:3], "y_train": Y[:3], "x_test": IMAGES[3:], "y_test": Y[3:]}
SPLITS = {"train": range(3), "test": range(3, 5), "combined": range(5)}
FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEPGPU_MNIST", "")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "keras"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def refused(message, source, **options):
    with pytest.raises(InputError, match=message) as raised:
        load(source, **options)
    assert "\n" not in str(raised.value)


def idx(array, code=8):
    return (
        bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    )


def write_idx(folder, arrays, pack=bytes, suffix=""):
    folder.mkdir()
    for split, prefix in (("train", "train"), ("test", "t10k")):
        for key, role in (("x", "images-idx3"), ("y", "labels-idx1")):
            content = pack(idx(arrays[f"{key}_{split}"]))
            (folder / f"{prefix}-{role}-ubyte{suffix}").write_bytes(content)
    return folder


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save):
    save("a.npz", **KERAS | {"x_test": np.asfortranarray(IMAGES[3:].astype(">i2"))})
    data = load("a.npz")
    assert (data.X.tolist(), data.y.tolist()) == (ROWS, ["3", "1", "3", "1", "2"])
    assert (data.name, data.splits, data.image_shape) == ("a.npz", SPLITS, (2, 3))
    save("b.npz", X=ROWS, y=list("abcab"))
    data = load("b.npz", columns=["4"])
    assert (data.X.ravel().tolist(), data.classes) == ([row[4] for row in ROWS], ("a", "b", "c"))
    assert (data.splits, data.image_shape) == ({}, None)


def test_npy():
    np.save("x.npy", np.array([[0.5, 1], [0.25, 0]]))
    np.save("y.npy", np.array(["u", "v"]))
    assert load("x.npy", labels="y.npy").y.tolist() == ["u", "v"]
    data = load("x.npy", label="1")
    assert (data.X.tolist(), data.y.tolist()) == ([[0.5], [0.25]], ["1", "0"])
    refused("--labels", "x.npy")
    refused("absent.npy does not exist", "x.npy", labels="absent.npy")


@pytest.mark.parametrize("rows", ["x.npy", "x.npz"])
def test_a_bad_label_file_is_the_one_blamed(rows):
    np.save("x.npy", np.eye(2))
    np.savez("x.npz", X=np.eye(2))
    np.save("y.npy", [0, 1])
    Path("y.csv").write_text("0\n1\n")
    refused("y.csv: --labels takes a .npy", rows, labels="y.csv")
    for length in (25, -5):
        Path("cut.npy").write_bytes(Path("y.npy").read_bytes()[:length])
        refused("cut.npy is damaged", rows, labels="cut.npy")


@pytest.mark.parametrize(("pack", "suffix"), [(bytes, ""), (gzip.compress, ".gz")])
def test_idx(pack, suffix):
    folder = write_idx(Path("mnist"), KERAS, pack, suffix)
    data = load(folder)
    assert (data.X.tolist(), data.splits, data.name) == (ROWS, SPLITS, "./mnist")
    assert load(folder / f"t10k-images-idx3-ubyte{suffix}").y.tolist() == ["1", "2"]
    Path("floats").write_bytes(pack(idx(np.array([[0.1], [2]], ">f8"), 14)))
    labels = folder / f"t10k-labels-idx1-ubyte{suffix}"
    assert load("floats", labels=labels).X.tolist() == [[0.1], [2]]
    labels.unlink()
    refused("test labels is missing", folder)


def test_wrong_arrays():
    for arrays, message in [
        ({"a": Y}, "it holds a: save X and y"),
        ({"X": IMAGES, "y": Y[:4]}, "one label a row"),
        (KERAS | {"x_test": IMAGES[3:, :1]}, "same columns"),
        ({"X": np.full((5, 1), np.nan), "y": Y}, "row 0, column 0 is missing"),
    ]:
        np.savez("a.npz", **arrays)
        refused(message, "a.npz")


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_nothing_is_unpickled():
    np.savez("a.npz", X=np.array([Trap()]), y=[1])
    np.save("a.npy", np.array([Trap()]))
    Path("a.csv").write_bytes(pickle.dumps(Trap()))
    for source in ("a.npz", "a.npy", "a.csv", "cifar10"):
        refused("pickle", source)
    assert not Path("unpickled").exists()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


WRITERS = {
    "a.npz": lambda path: np.savez_compressed(path, **KERAS),
    "a.parquet": lambda path: pd.DataFrame({"x": [1.5, 2], "y": ["a", "b"]}).to_parquet(path),
    "a.xlsx": lambda path: workbook(path, data=[["x", "y"], [1, "a"], [2, "b"]]),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(b"x,y\n1,a\n2,b\n", mtime=0)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_damage_is_one_line_and_never_a_traceback(name):
    WRITERS[name](path := Path(name))
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for size in (0, 3, len(whole) // 2, len(whole) - 5):
        path.write_bytes(whole[:size])
        refused(name, path)
    for place in rng.integers(len(whole), size=40):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert len(load(path).codes) == (5 if name == "a.npz" else 2)
        except InputError as error:
            assert "\n" not in str(error)


def test_xlsx():
    table = [
        [None, "Trial 7"],
        [],
        [None, "x", "day", "ok", "Class"],
        [None, 1.234, datetime(1970, 1, 3), True, 1.0],
        [],
        [None, 2, datetime(1970, 1, 1), False, 2],
    ]
    workbook(
        "a.xlsx", notes=[["About"]], data=table, gaps=[["x", "y"], [1, 0], ["#DIV/0!", 1], [3]]
    )
    data = load("a.xlsx")
    assert (data.X.tolist(), data.classes) == ([[1.234, 2, 1], [2, 0, 0]], ("1", "2"))
    assert data.columns == ("x", "day", "ok") and "Reading sheet 'data'" in data.notices[0]
    refused(r"row 1 \(sheet row 3\), column 'x' is missing.*2 incomplete", "a.xlsx", sheet="GAPS")
    refused("no sheet 'other'; choose from", "a.xlsx", sheet="other")


def test_xlsx_numbers_typed_as_text():
    workbook("a.xlsx", data=[["a", "b", "c", "y"], ["1.045", "0,5", 1.234, 0], ["2", "1", 1, 1]])
    assert load("a.xlsx").X.tolist() == [[1045, 0.5, 1.234], [2, 1, 1]]


def test_parquet():
    frame = pd.DataFrame({"t": [2**60 + 1, 3], "c": pd.Categorical([*"uv"]), "y": [1.0, 0.0]})
    frame.set_axis([7, 3]).to_parquet("a.parquet", row_group_size=1)
    data = load("a.parquet")
    assert (data.columns, data.y.tolist()) == (("t", "c=u", "c=v"), ["1", "0"])
    assert data.X.tolist() == [[2**60 + 1, 1, 0], [3, 0, 1]]


def test_svmlight():
    Path("a1a").write_text("# note\n+1 1:0.1 200000:2\n-1 qid:3 2:5 # remark\n-1\n")
    data = load("a1a")
    assert data.matrix.sparse and data.matrix.shape == (3, 200_000) and data.classes == ("-1", "1")
    used, values = data.matrix.touched(np.array([0]))
    assert ([data.columns[j] for j in used], values.tolist()) == (
        ["feature 1", "feature 200000"],
        [[0.1, 2]],
    )
    for content, message in [
        ("1 1:2\n0 oops\n", "line 2 is not svmlight"),
        ("1 1:2\n0 1:nan\n", "row 1, column 'feature 1' is missing"),
        ("1 1:2\n0 1:9007199254740993\n", "line 2: 9007199254740993 is too long"),
        ("1 1:2\n0 99999999:1\n", "limit is 2,000,000"),
    ]:
        Path("a.svm").write_text(content)
        refused(message, "a.svm")


def test_image_folders():
    for row, name in enumerate(["10/a.png", "10/b.BMP", "9/deeper/c.png"]):
        (path := Path("pictures", name)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(IMAGES[row]).save(path)
    Path("pictures/9/notes.txt").touch()
    Path("pictures/9/._c.png").touch()
    data = load("pictures")
    assert (data.X.tolist(), data.y.tolist()) == (ROWS[:3], ["10", "10", "9"])
    assert (data.image_shape, data.classes) == (
        (2, 3),
        ("9", "10"),
    ) and "notes.txt" in data.notices[0]
    Image.new("RGB", (3, 2), (1, 2, 3)).save("pictures/9/z.png")
    data = load("pictures")
    assert (data.image_shape, data.X[3].tolist()) == ((2, 3, 3), [1, 2, 3] * 6)
    Image.new("L", (4, 4)).save("pictures/9/z.png")
    refused("z.png is 4×4.*resize", "pictures")
    Path("pictures/9/z.png").write_text("no image")
    refused("z.png cannot be read", "pictures")
    refused("neither IDX files nor", "pictures/10")


def test_sizes_are_refused_from_headers():
    Path("labels").write_bytes(idx(Y))
    Path("wide").write_bytes(b"\0\0\x08\x02" + struct.pack(">II", 5, 10**9))
    refused("1,000,000,000 columns, and the limit is", "wide", labels="labels")
    with zipfile.ZipFile("big.npz", "w") as archive:
        for name, shape in (("X.npy", (10**7, 10**6)), ("y.npy", (10**7,))):
            fields = {"shape": shape, "descr": "<f8", "fortran_order": False}
            np.lib.format.write_array_header_1_0(header := io.BytesIO(), fields)
            archive.writestr(name, header.getvalue())
    refused("needs about 80,000.0 GB of memory", "big.npz")


def test_a_control_group_limits_memory(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    Path("membership").write_text("0::/job/step\n")
    Path("job/step/memory.max").write_text("max\n")
    Path("job/memory.max").write_text("300000000\n")
    Path("job/memory.stat").write_text("anon 100000000\nfile 150000000\n")
    monkeypatch.setattr(limits, "_CGROUP", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    assert limits.available_memory() == 200_000_000
    with pytest.raises(InputError, match=r"it needs about 0.3 GB of memory, and 0.2 GB is free"):
        limits.require_memory(3e8, "it")


def test_mnist_is_recognised_by_content(mnist_file):
    data = load(mnist_file)
    assert (data.name, data.splits, data.image_shape) == ("mnist", mnist.SPLITS, (28, 28))
    assert data.split("train").counts[:2].tolist() == [5923, 6742]
    np.savez("wider.npz", X=data.X.astype(np.int16), y=data.codes)
    assert load("wider.npz").name == "mnist"
    pixels = data.X.astype(np.int16)
    pixels[-1, -1] += 256  # the same as uint8
    np.savez("wider.npz", X=pixels, y=data.codes)
    assert load("wider.npz").name == "wider.npz"


def test_lookup_order(monkeypatch):
    refused("SEPGPU_OFFLINE forbids the download", "mnist")
    sample = default_data()
    assert (sample.name, sample.splits) == ("mnist-sample", {"train": range(5000)})
    assert sample.counts.tolist() == [500] * 10 and "NOT THE FULL MNIST" in sample.notices[0]
    for rows, folder in enumerate(["keras/datasets", "cache/sepgpu", "named"], 2):
        Path(folder).mkdir(parents=True)
        np.savez(f"{folder}/mnist.npz", X=IMAGES[:rows], y=Y[:rows])
        monkeypatch.setenv("SEPGPU_MNIST", "named/mnist.npz" * (folder == "named"))
        data = default_data()
        assert (len(data.codes), data.name) == (rows, "mnist.npz")
        assert "does not hold MNIST" in data.notices[0]
    Path("named/mnist.npz").write_text("broken")
    with pytest.raises(InputError, match="damaged"):
        default_data()
    Path("named/mnist.npz").unlink()
    with pytest.raises(InputError, match=r"SEPGPU_MNIST names named/mnist.npz"):
        default_data()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_download(tmp_path, monkeypatch):
    np.savez("served.npz", **KERAS)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(mnist, "URL", f"{address}/absent.npz")
        monkeypatch.delenv("SEPGPU_OFFLINE")
        refused("download failed", "mnist")
        monkeypatch.setattr(mnist, "URL", f"{address}/served.npz")
        refused("wrong checksum", "mnist")
        checksum = hashlib.sha256(Path("served.npz").read_bytes()).hexdigest()
        monkeypatch.setattr(mnist, "FILE_SHA256", checksum)
        assert load("mnist").X.tolist() == ROWS
        server.shutdown()
    assert Path("cache/sepgpu/mnist.npz").is_file()
    gc.collect()  # pooch leaves the socket of a failed download to the collector


def test_a_cached_keras_data_set_needs_no_tensorflow(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    refused("SEPGPU_OFFLINE forbids", "fashion_mnist")
    monkeypatch.delenv("SEPGPU_OFFLINE")
    refused("pip install tensorflow", "fashion_mnist")
    Path("keras/datasets").mkdir(parents=True)
    write_idx(Path("keras/datasets/fashion-mnist"), KERAS, gzip.compress, ".gz")
    data = load("fashion_mnist")
    assert (data.name, data.splits, data.X.tolist()) == ("fashion_mnist", SPLITS, ROWS)


@pytest.mark.skipif(not find_spec("tensorflow"), reason="TensorFlow is not installed")
@pytest.mark.skipif(not FASHION.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_keras_loads_a_seeded_cache(monkeypatch):
    shutil.copytree(FASHION, "keras/datasets/fashion-mnist")
    # Debian compressed the files anew, so Keras's check of their checksums is switched off.
    code = """if True:
        from keras.src.utils import file_utils
        from sepgpu.data import arrays
        from sepgpu.data.named import keras
        file_utils.validate_file = lambda *_, **__: True
        X, y, splits = keras.through_keras("fashion_mnist")
        print(arrays.to_dataset(X, y).fingerprint, len(splits["test"]))
    """
    with socket.socket() as deaf:  # as the proxy, it keeps any download on this machine
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        # Keras reads KERAS_HOME once, on import, so it needs a process of its own.
        output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split() == [load("fashion_mnist").fingerprint, "10000"]
