"""The likeliest label errors: rows whose label a probe and their neighbours both disbelieve."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sepgpu.data.dataset import COMBINED, Dataset
from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index
from sepgpu.documents.usage import Usage
from sepgpu.engine.posing import code_of
from sepgpu.engine.runtime.clock import Clock, Stopped
from sepgpu.engine.settings import Settings
from sepgpu.errors import InputError
from sepgpu.kernels.backend import HostArray
from sepgpu.probes import training
from sepgpu.probes.kernels import neighbours
from sepgpu.probes.kernels import tolerances as tol
from sepgpu.probes.schema import Suspect, Suspects

OUT_OF_TIME = "No suspects are listed: the time limit ran out before they were ranked."
NEIGHBOURS = 30
FEWEST_SHORTLISTED, MOST_SHORTLISTED = 500, 3000  # rows whose neighbours are asked: about a tenth


def require_possible(data: Dataset, count: Any) -> None:
    """Refuse, before any work, what `find` cannot do."""
    if not isinstance(count, Integral) or isinstance(count, bool) or int(count) < 1:
        raise InputError(f"--suspects is how many rows to list: give 1 or more, not {count!r}")
    if data.tags:
        raise InputError("--suspects needs one label a row, and these have sets of tags: omit it")
    if np.count_nonzero(data.counts) < 2:
        raise InputError("--suspects needs two classes or more: choose another --label")


def find_in_time_left(
    data: Dataset, count: int, classes: Sequence[Any], settings: Settings, spent: float
) -> tuple[Suspects | None, Usage]:
    """`find`, after verdicts that took `spent` seconds. None if the time limit runs out."""
    clock = Clock(settings.after(spent).time_limit)
    try:
        return find(data, count, settings.device, classes, clock)
    except Stopped:
        return None, Usage()


def find(
    data: Dataset, count: int, device: str, classes: Sequence[Any], clock: Clock
) -> tuple[Suspects, Usage]:
    """The `count` likeliest label errors, and where their probe was fitted."""
    require_possible(data, count)
    present, codes = np.unique(data.codes, return_inverse=True)
    require_memory(16 * len(codes) * len(present), "a score for every row and class")
    known = {data.classes[code]: k for k, code in enumerate(present.tolist())}
    names = [classes] if isinstance(classes, str) else classes
    chosen = [code_of(name, known, data.name) for name in names] or list(known.values())
    eligible = np.flatnonzero(np.isin(codes, chosen))
    size = max(2 * count, int(np.clip(len(codes) // 10, FEWEST_SHORTLISTED, MOST_SHORTLISTED)))

    def judge(candidates: list[training.Tuned]) -> tuple[Index, HostArray]:
        tuned = candidates[0]
        beliefs = training.probabilities(tuned.held_out_scores())
        doubted = eligible[np.argsort(beliefs[eligible, codes[eligible]], kind="stable")[:size]]
        return doubted, beliefs[doubted] * _votes(tuned, codes, beliefs, doubted)

    folds = training.stratified(codes, training.FOLDS, seed=0)
    devices = training.devices_for(device, data.matrix, len(present))
    rows, support = training.with_tuned(
        judge, devices, clock, data.matrix, codes, folds, thorough=False
    )
    own = np.arange(len(rows)), codes[rows]
    trust = support[own] / support.sum(axis=1)
    support[own] = -1
    first = np.argsort(trust, kind="stable")[:count]
    found = _listed(data, rows[first], present[support[first].argmax(axis=1)], 1 - trust[first])
    return found, training.usage(devices)


def _votes(tuned: training.Tuned, codes: Index, beliefs: HostArray, rows: Index) -> HostArray:
    """What these rows' neighbours say, (rows, classes): by their labels, and by the probe's view.

    Sparse rows have no useful distances, so there every class gets the same vote.
    """
    votes = np.full((len(rows), beliefs.shape[1]), tol.LEAST_VOTE)
    points = tuned.basis.rows
    if not isinstance(points, np.ndarray) or not points[:, :-1].any():
        return votes
    count = int(np.clip(np.median(np.bincount(codes)) // 2, 1, NEIGHBOURS))
    near = neighbours.nearest(tuned.entropy.backend, points[:, :-1], rows, count)
    weights = 1 / (np.arange(count) + 3)
    for weight, others in zip(weights / weights.sum(), near.T, strict=True):
        votes += weight * beliefs[others]
        votes[np.arange(len(rows)), codes[others]] += weight
    return votes


def _listed(data: Dataset, rows: Index, suggested: Index, scores: HostArray) -> Suspects:
    numbers, names = data.source_rows(rows), data.names_of(rows)
    return Suspects(
        Suspect(
            row=numbers[k],
            label=data.classes[data.codes[row]],
            suggested=data.classes[suggested[k]],
            score=round(float(scores[k]), 9),
            name=names[k] if names else None,
            split=data.split_of(row) if COMBINED in data.splits else data.split_name,
        )
        for k, row in enumerate(rows.tolist())
    )
