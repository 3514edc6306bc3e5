"""Reading options: as keywords, in messages, and in certificates."""

import inspect
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sepgpu
from sepgpu.api import in_python
from sepgpu.data import certified
from sepgpu.data.options import FLAGS, ReadingOptions

FORMER = {
    "r_row_names": "--keep-row-names",
    "labels_column": "--label f1",
    "index_and_labels": "--label y --keep-row-names",
}


def command(*arguments):
    words = [sys.executable, "-m", "sepgpu", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True)


def test_the_options_are_real_keywords():
    assert FLAGS.keys() < inspect.signature(sepgpu.load).parameters.keys()
    assert "drop_missing" in inspect.signature(sepgpu.check).parameters
    with pytest.raises(TypeError, match="'sheet'"):
        sepgpu.check([[0], [1]], [0, 1], sheet="a")


@pytest.mark.parametrize(
    "words",
    [
        "check t.npz --array a --array b",
        "check t.csv --id=a --drop x --drop y --id b",
        "check t.npy --labels a --labels b",
        "check t.npz --split a --split b",
        "check t.csv --json a --json b",
        "model t.csv y~x --weights a --weights b",
        "verify t.xlsx proofs --sheet a --sheet b",
        "parts --data a --data b",
    ],
)
def test_an_option_of_one_value_refuses_two(run, words):
    done = run(*words.split())
    assert done.status == 2
    assert f"{words.split()[-2]} takes one value, and is given both 'a' and 'b'" in done.err


def test_a_value_may_be_said_twice(run, faults):
    twice = ["--device", "cpu", "--device", "cpu", "--one-vs-rest", "--one-vs-rest"]
    assert run("check", faults / "labels_column.csv", *twice).status == 0


def test_a_keyword_of_one_value_refuses_a_list():
    with pytest.raises(sepgpu.InputError, match=r"id.* takes one value"):
        sepgpu.check([[0, 1, 2], [1, 2, 3]], [0, 1], id=[0, 1])


@pytest.mark.parametrize("label", ["a", ["a", "b"]])
def test_labels_are_recorded_as_given(label):
    options = ReadingOptions(label=label)
    assert options.record() == {"label": label}
    assert ReadingOptions.from_record(options.record()) == options
    assert options.spelled() == " ".join(f"--label {name}" for name in label)


def test_the_command_line_starts_without_numpy():
    code = "import sys, sepgpu.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("pass --drop-missing to drop it", "pass drop_missing=True to drop it"),
        ("another --class, or use --one-vs-rest", "another classes=, or use one_vs_rest=True"),
        ("the GPU's memory: use --device cpu.", 'the GPU\'s memory: use device="cpu".'),
        ("--decimal . or --decimal ,", 'decimal="." or decimal=","'),
        ("--column: no column 'a --drop b'", "columns: no column 'a --drop b'"),
        ("""--scheduler "it's --label" (--label)""", """scheduler= "it's --label" (label=)"""),
        ("my --label.csv, `sepgpu check --label y`, --json", None),
    ],
)
def test_flags_become_keywords(message, reworded):
    assert in_python(message) == (reworded or message)


def test_python_callers_read_their_own_keywords(faults, caplog):
    with pytest.raises(sepgpu.InputError, match="pass drop_missing=True"):
        sepgpu.check([[0], [np.nan], [1]], [0, 1, 1])
    with pytest.raises(sepgpu.InputError, match="one_vs_rest=True"):
        sepgpu.check_all([[0], [1]], [0, 1], classes=[0])
    data = sepgpu.load(faults / "r_row_names.csv")
    assert "keep_row_names=True" in caplog.text and "--" not in str(data.notices)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMER)
def test_certificates_of_the_first_release_verify(faults, name, caplog):
    source, certificate = faults / f"{name}.csv", faults / "certificates" / f"{name}.json"
    done = command("verify", source, certificate)
    assert done.returncode == 0 and f"as read with {FORMER[name]}" in " ".join(done.stdout.split())
    assert sepgpu.verify(sepgpu.load(source), certificate)
    assert "The certificate is for the data as read with" in caplog.text
    assert sepgpu.verify(pd.read_csv(source), None, certificate)


def test_a_file_that_changed_does_not_speak_for_loaded_data(faults, tmp_path):
    (path := tmp_path / "t.csv").write_text(",x,y\n0,1,0\n1,1,1\n")
    data = sepgpu.load(path)
    shutil.copy(faults / "r_row_names.csv", path)
    assert not sepgpu.verify(data, faults / "certificates" / "r_row_names.json")


def test_the_label_file_is_recorded_from_the_sources_folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    np.save(source := folder / "x.npy", [[0], [1]])
    for labels in (tmp_path / "outside.npy", folder / "y.npy"):
        np.save(labels, [0, 1])
        data = sepgpu.load(source, labels=labels)
        assert data.reading == {"labels": labels.name}
    (certificate := tmp_path / "c.json").write_text(json.dumps(sepgpu.check(data).certificate))
    assert "--labels y.npy" in " ".join(command("verify", source, certificate).stdout.split())
    for name in ("../outside.npy", str(tmp_path / "outside.npy"), "outside.npy", ".", "\0"):
        made = certified.recorded({"reading": {"labels": name}})
        with pytest.raises(sepgpu.InputError, match="not in the source's folder"):
            certified.load(source, made, ReadingOptions())
    assert certified.load(source, made, ReadingOptions(labels=labels)).classes == ("0", "1")


@pytest.mark.parametrize("reading", [None, [], {"decimal": "x"}, {"label": 1, "other": "a"}])
def test_a_malformed_record_is_passed_over(reading):
    assert certified.recorded({"reading": reading}).options == ReadingOptions()
