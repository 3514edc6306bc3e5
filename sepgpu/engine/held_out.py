"""How planes that were proved on the training rows do on the test rows."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, structs

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.documents.envelope import Natural
from sepgpu.engine.findings import Finding
from sepgpu.proof import planes
from sepgpu.proof.claims.margin import Widest
from sepgpu.proof.exact import Floats
from sepgpu.proof.lines import Lines
from sepgpu.proof.problem import Comparisons

TRAIN, TEST = "train", "test"
MOST_SCORES = 1 << 22  # held at once


class OnTest(Struct, frozen=True, gc=False):
    """The test `rows` of a problem's classes, and how many are not strictly on their own side."""

    rows: Natural
    errors: Natural

    @property
    def accuracy(self) -> float:
        """The share of those rows that the plane gets right."""
        return 1 - self.errors / self.rows


def on_test(dataset: Dataset, findings: Sequence[Finding]) -> list[OnTest | None]:
    """A count for each yes on the training split: of its widest plane, if that was found."""
    counts: list[OnTest | None] = [None] * len(findings)
    if TEST not in dataset.splits:
        return counts
    batched = {}
    for k, finding in enumerate(findings):
        if finding.problem.split != TRAIN or not isinstance(finding.evidence, planes.Plane):
            continue
        if not finding.problem.comparisons(dataset.split(TEST)):  # a tag known on no test row
            continue
        widest = finding.section(Widest)
        weights = widest.plane if widest else finding.evidence.weights
        if finding.problem.planes == 1 and weights.dtype != object:
            batched[k] = weights
            continue
        lines = Lines.of(dataset.split(TEST), finding.problem)
        if len(lines):
            wrong = lines.rows[planes.margins(lines, weights) <= 0]
            counts[k] = OnTest(len(np.unique(lines.rows)), len(np.unique(wrong)))
    if batched:
        # The test rows may have classes, or sets of tags, that no training row has.
        problems = [structs.replace(findings[k].problem, split=TEST) for k in batched]
        found = _count(Comparisons.of(dataset, problems), np.array(list(batched.values())))
        for k, (rows, errors) in zip(batched, found.tolist(), strict=True):
            counts[k] = OnTest(rows, errors) if rows else None
    return counts


def _count(comparisons: Comparisons, weights: Floats) -> Index:
    """Rows and errors, (p, 2), of two-sided problems' planes, by one product for each class."""
    counts = np.zeros((len(weights), 2), np.intp)
    for test, every_row, which in comparisons.by_group():
        owners, signs = comparisons.owners[which], np.where(comparisons.winners[which], 1, -1)
        step = max(1, MOST_SCORES // len(owners))
        for start in range(0, len(every_row), step):
            scores = planes.scores(test.matrix, every_row[start : start + step], weights[owners])
            counts[owners, 1] += (signs[:, None] * scores <= 0).sum(axis=1)
        counts[owners, 0] += len(every_row)
    return counts
