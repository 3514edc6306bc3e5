"""The lines that a certificate names."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from sepgpu.data.dataset import Dataset
from sepgpu.proof.lines import Lines
from sepgpu.proof.notation import Refused, read_rows
from sepgpu.proof.problem import Problem


def read_lines(
    numbers: Sequence[int], labels: Sequence[str] | None, data: Dataset, problem: Problem
) -> Lines:
    """By their rows' `numbers` and, where the problem names its classes, their rivals' `labels`."""
    rows, classes = read_rows(numbers, data), problem.names(data).classes
    if classes is None:
        if labels is not None:
            raise Refused("it names rivals, but its problem has only two sides")
        rival_of = {code: rival for code, _, rival in problem.comparisons(data)}
        rivals = [rival_of.get(code, -1) for code in data.codes[rows].tolist()]
    else:
        score_of = {label: score for score, label in enumerate(classes)}
        rivals = [score_of.get(label, -1) for label in labels or ()]
    if len(rivals) != len(rows):
        raise Refused("it does not have one rival for each row")
    (lines,) = Lines.named(
        data, [replace(problem, split=None)], [rows], [np.array(rivals, np.intp)]
    )
    if lines is None:
        raise Refused("it names a row, or a rival, of another class")
    return lines
