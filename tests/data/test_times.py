"""Times and durations in sheets, text and frames, and which sheet is read."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from sepgpu.data.arrays import to_dataset
from sepgpu.data.sources import load
from sepgpu.data.tables import frames
from sepgpu.errors import InputError


def written(tmp_path, cells):
    pd.DataFrame({"t": cells * 2, "y": [0, 1] * len(cells)}).to_csv(tmp_path / "a", index=False)
    return load(tmp_path / "a")


def test_the_faulty_sheets(faults):
    assert load(faults / "files" / "xl_time.xlsx").X[:2].tolist() == [[5400], [9000]]
    assert load(faults / "files" / "xl_duration.xlsx").X[:2].tolist() == [[3600], [90_000]]
    path = faults / "files" / "xl_hidden_first.xlsx"
    assert (load(path).columns, load(path, sheet="sheet").columns) == (("x",), ("code",))
    assert "hidden: 'Sheet'" in load(path).notices[0]


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
@pytest.mark.parametrize("shown", ["h:mm", "[h]:mm:ss", "mm:ss.0", "[$-409]h:mm\\ AM/PM"])
def test_a_cells_format_does_not_wrap_a_duration(tmp_path, shown, epoch):
    book, hours = openpyxl.Workbook(), [0, 1.5, 24, 26, -2, 24 * 70]
    book.epoch = epoch
    book.active.append(["t", "y"])
    for row, value in enumerate(hours):
        book.active.append([value / 24, row % 2])
        book.active.cell(row + 2, 1).number_format = shown
    book.save(tmp_path / "a.xlsx")
    assert load(tmp_path / "a.xlsx").X.ravel().tolist() == [3600 * value for value in hours]


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["9:30", "26:00", "-0:01"], [34_200, 93_600, -60]),
        (["12:15 AM", "12:15 PM", "1:15:01 pm"], [900, 44_100, 47_701]),
        (["00:00:01.5", "1 day, 0:00:00"], [1500, 86_400_000]),
        (list(pd.to_timedelta([-1, 90_000], "s")), [-1, 90_000]),
    ],
)
def test_written_times(tmp_path, cells, meant):
    assert written(tmp_path, cells).X[: len(meant), 0].tolist() == meant


def test_ratios_are_no_times(tmp_path):
    assert written(tmp_path, ["1:10", "1:20", "1:40"]).columns[0] == "t=1:10"
    with pytest.raises(InputError, match="'late' is a stray word among times"):
        written(tmp_path, ["08:00", "09:00", "10:00", "late"])


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        ([time(1, 30), timedelta(hours=26)], [5400, 93_600]),
        ([pd.Timedelta(-1), time(0, 0, 1)], [-1, 10**9]),
        ([date(1970, 1, 3), datetime(9999, 12, 31, tzinfo=UTC)], [2, 2_932_896]),
        ([pd.Timestamp(5), pd.Timestamp("1970-01-01 01:00+01:00")], [5, 0]),
    ],
)
def test_pythons_times(cells, meant):
    column = np.array([*cells, pd.NaT, None], object)[:, None]
    assert frames.to_table(column).read(0).values[:2].tolist() == meant
    assert to_dataset(column, [0, 1, 0, 1], drop_missing=True).X.ravel().tolist() == meant
