"""The essay's sample and its published figures.

Zixiang Zhang's essay on linear dependencies between the parts of MNIST digits (CC BY 4.0) does
not list its 5,000 images. `essay_rows.txt` is a seeded draw, 500 training rows for each digit,
that reproduces three of the four figures of its Table 1 to the last digit.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index

ROWS = Path(__file__).with_name("essay_rows.txt")
COMPONENTS = 5
# Percent of the variance in five components, as a mean over the digits.
TABLE_1 = {"top-bottom": (54.79, 53.76), "left-right": (53.91, 52.43)}
STRAIGHT_DIGITS = ("1", "4", "7")  # the others are the essay's curved digits


def is_sample(data: Dataset, classes: Mapping[str, Index]) -> bool:
    """Whether these are the essay's images."""
    rows = np.concatenate(list(classes.values()))
    return data.name == "mnist" and np.array_equal(np.sort(rows), np.sort(np.loadtxt(ROWS, int)))
