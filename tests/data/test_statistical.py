"""The files of R, Stata, SPSS and SAS. R wrote those in cases/r, by the script beside them."""

import gzip
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sepgpu
from sepgpu.data import sources
from sepgpu.data.options import ReadingOptions
from sepgpu.data.sources import load
from sepgpu.errors import InputError

R = Path(__file__).parents[1] / "cases" / "r"


def cells(path, name, as_text=False):
    with sources.open_table(path, ReadingOptions()) as (table, _):
        return plain(table.read(table.names.index(name), as_text))


def plain(column):
    if hasattr(column, "levels"):
        values = [column.levels[code] for code in column.codes]
    elif hasattr(column, "lengths"):
        items = iter(plain(column.items))
        values = [[next(items) for _ in range(length)] for length in column.lengths]
    else:
        values = column.values.tolist()
    return [None if gap else value for value, gap in zip(values, column.missing, strict=True)]


@pytest.fixture
def pyreadstat():
    return pytest.importorskip("pyreadstat")


CLASSES = {
    "down": [4, 3, 2, 1],
    "yes": [True, None, False, True],
    "count": [1, None, -3, 4],
    "big": [2**53 + 1, -5, None, 0],
    "numerals": ["1.5", None, "1e+05", "0.333333333333333"],
    "whole": ["100000", "2", None, "2"],
    "word": ["café", "naïve", None, "a b?\n"],
    "dose": ["low", "high", "low", None],
    "known": ["a", "<NA>", "b", "a"],
    "sorted": [1, 2, 3, 4.5],
    "day": [-1, 19753, None, 1],
    "moment": [1719828000, 1719828000.5, None, 1719828060],
    "parsed": [1719828000, 1704106800, None, 0],
    "wait": [30, 90, None, 2000],
    "stay": [3600, 93600, None, 0],
    "income": [10, None, None, 40],
    "sex": ["f", "m", None, "f"],
    "code": ["Alpha", None, "Beta", "Alpha"],
    "tagged": ["no", None, "yes", "no"],
    "scaled": [-2, -1, 0, 3],
    "matrix": [[1, 5], [2, None], [3, 7], [4, 8]],
    "lists": [[1, 2], [3, 4], None, [5, 6]],
    "tags": [["a"], ["a", "b"], [], ["b"]],
    "packed.u": [1, 2, 3, 4],
}


@pytest.mark.parametrize("name", CLASSES)
def test_rs_classes(name):
    assert cells(R / "classes.rds", name) == CLASSES[name]


def test_what_rs_columns_say_of_themselves():
    with sources.open_table(R / "classes.rds", ReadingOptions()) as (table, _):
        read = {name: table.read(table.names.index(name)) for name in CLASSES}
    assert (read["dose"].levels, read["dose"].ordered) == (["low", "high"], True)
    assert (read["known"].ordered, read["sex"].numbers) == (False, [1, 2])
    assert read["wait"].note == "is read as minutes"
    assert cells(R / "classes.rds", "day", as_text=True)[:2] == ["1969-12-31", "2024-01-31"]
    with pytest.raises(InputError, match=r"'complex'.*--drop"):
        cells(R / "classes.rds", "complex")


@pytest.mark.parametrize(
    "name",
    ["version2.rds", "ascii.rds", "xz.rds", "tibble.rds", "data_table.rds", "workspace.RData"],
)
def test_rs_ways_of_saving(name):
    data = load(R / name, drop_missing=True, categorical="word")
    assert (data.X[:, 0].tolist(), data.y.tolist()) == ([0.1, 2, 4], ["0", "0", "1"])
    assert data.columns == ("x", "word=a b?\n", "word=café", "word=naïve")
    assert data.names_of([2]) == (None if "ble" in name else ["d"])


def test_zstandard(tmp_path):
    with pa.output_stream(tmp_path / "a.rds", compression="zstd") as file:
        file.write(gzip.decompress((R / "tibble.rds").read_bytes()))
    assert cells(tmp_path / "a.rds", "x") == [0.1, 2, None, 4]


def test_one_of_several_frames():
    with pytest.raises(InputError, match="'plain', 'd': name one with --sheet"):
        load(R / "two.rda")
    assert load(R / "two.rda", sheet="d", columns="down", label="sorted").X[0, 0] == 4


def test_a_damaged_file_of_rs_gets_a_message(tmp_path):
    whole, path = gzip.decompress((R / "classes.rds").read_bytes()), tmp_path / "a.rds"
    for end in range(1, len(whole), 97):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="damaged"):
            load(path)


def test_the_faulty_files_of_r(faults):
    def read(name, **options):
        return load(faults / "files" / name, label="y", **options)

    for name in "r_usermissing_verdict.rds", "r_int64_verdict.rds":
        with pytest.raises(InputError, match=r"row 5.* is missing"):
            read(name)
        assert read(name, drop_missing=True).X.ravel().tolist() == [10, 20, 30, 40, 50]
    for name in "r_duplicate_names.rds", "r_matrix.rds":
        assert read(name).X.tolist() == [[k, k * k] for k in range(1, 7)]
    assert read("r_scaled.rds").columns == ("z",)
    assert read("r_factor_addna.rds").columns == ("f=<NA>", "f=a", "f=b")
    assert read("r_workspace_glm.RData").X.shape == (6, 1)
    assert "99 is refused" in read("r_labelled_partial.rds").notices[-1]


@pytest.mark.parametrize("formula", ["y ~ m", "y ~ ."])
def test_a_matrix_is_a_term(faults, formula):
    result = sepgpu.check_model(faults / "files" / "r_matrix.rds", formula)
    assert [c["term"] for c in result.coefficients] == ["Intercept", "m[0]", "m[1]"]
    assert result.separation == "overlap"


@pytest.mark.usefixtures("pyreadstat")
@pytest.mark.parametrize(
    ("suffix", "names"),
    [("sav", "stay day income sex code"), ("xpt", "stay day"), ("dta", "day tagged")],
)
def test_havens_files_read_as_its_frames_do(suffix, names):
    path = R / f"haven.{suffix}"
    for name in names.split():
        assert cells(path, name) == CLASSES[name]
    assert cells(path, "moment") == [1719792000000, 1719792000500, None, 1719792060000]
    assert cells(path, "moment", as_text=True)[1] == "2024-07-01 00:00:00.500000"


@pytest.mark.usefixtures("pyreadstat")
def test_durations_pass_24_hours(faults):
    stay = load(faults / "files" / "spss_stay.sav")
    assert stay.X[3, 0] == 93_600
    assert sepgpu.check(stay).verdict == "separable"
    sas = faults / "files" / "sas_duration_over_24h.xpt"
    assert cells(sas, "dur")[:2] == [3600, 90_000]
    assert cells(sas, "dur", as_text=True)[:2] == ["01:00:00", "25:00:00"]


SPSS_1970 = (date(1970, 1, 1) - date(1582, 10, 14)).days * 86_400


@pytest.mark.parametrize(
    ("kind", "shown", "stored", "meant"),
    [
        ("sav", "TIME11.2", [-90.25, 90_000], [-90_250, 90_000_000]),
        ("sav", "TIME8", [1 / 3, 90_000], [1 / 3, 90_000]),
        ("sav", "ADATE10", [SPSS_1970 + 7, SPSS_1970], [7, 0]),
        ("sav", "MOYR8", [SPSS_1970 + 31 * 86_400, SPSS_1970], [31, 0]),
        ("sav", "DATE11", [0, 1e12], [-SPSS_1970, 10**12 - SPSS_1970]),
        ("xport", "HHMM5.", [60, 90_000], [60, 90_000]),
        ("xport", "DTDATE9.", [3653 * 86_400, 3655 * 86_400], [0, 2]),
        ("xport", "DATE9.", [3653, 3653.5], [0, 43_200]),
        ("dta", "%tcHH:MM", [1000, 90_000_000], [1, 90_000]),
        ("dta", "%tdDD/NN/CCYY", [3653, 3660], [0, 7]),
        ("dta", "%tm", [120, 121], [120, 121]),
    ],
)
def test_a_format_hides_no_part_of_a_value(pyreadstat, tmp_path, kind, shown, stored, meant):
    frame = pd.DataFrame({"t": np.array(stored, float)})
    getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "a", variable_format={"t": shown})
    assert cells(tmp_path / "a", "t") == meant


@pytest.mark.usefixtures("pyreadstat")
def test_statas_floats_mean_what_a_frames_do(tmp_path):
    frame = pd.DataFrame({"x": np.float32([0.7, 0.5]), "y": [0, 1]})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    data = load(tmp_path / "a.dta")
    assert data.X.ravel().tolist() == frame["x"].tolist()
    assert data.fingerprint == sepgpu.data.arrays.to_dataset(frame).fingerprint


@pytest.mark.usefixtures("pyreadstat")
def test_a_transport_file_of_two_data_sets_is_refused(tmp_path):
    one = (R / "haven.xpt").read_bytes()
    (tmp_path / "a.xpt").write_bytes(one + one[240:])
    with pytest.raises(InputError, match="several data sets"):
        load(tmp_path / "a.xpt")


@pytest.mark.parametrize("name", ["double", "over", "recycled", "far", "summer"])
def test_posixlt_after_arithmetic_in_an_unnamed_list(name):
    assert cells(R / "unusual.rds", name) == cells(R / "unusual.rds", f"{name}_in_r")
