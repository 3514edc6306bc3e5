"""How separable each of several sets of features is: proofs, a shuffled control and accuracy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from time import perf_counter
from typing import NamedTuple

import numpy as np

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index, chunks
from sepgpu.data.sparse import toward_zero
from sepgpu.documents import envelope
from sepgpu.documents.usage import Usage
from sepgpu.engine import run
from sepgpu.engine.analyses.rounding import only_by_rounding
from sepgpu.engine.findings import Verdict
from sepgpu.engine.held_out import TEST, TRAIN, on_test
from sepgpu.engine.posing import pose
from sepgpu.engine.results import Result, Results
from sepgpu.engine.runtime.clock import Clock, Stopped
from sepgpu.engine.settings import Settings
from sepgpu.errors import InputError
from sepgpu.probes import training
from sepgpu.probes.schema import Answer, Probe, ProbeDocument
from sepgpu.proof.problem import Problem

MOST_MARGINS = 200  # separable pairs, drawn at random, behind the median margin


class _Accuracy(NamedTuple):
    """On `rows` held-out rows: that of a linear probe, and of always naming the commonest class."""

    of_probe: float | None
    of_commonest: float | None
    rows: int


@dataclass
class Prober:
    """Probes one data set after another. `time_limit` is for all of them, their loading aside."""

    device: str = "auto"
    time_limit: float | None = None
    seed: int = 0
    notify: Callable[[str], None] = lambda notice: None
    probes: list[Probe] = field(default_factory=list, init=False)
    _first: envelope.Envelope | None = field(default=None, init=False)
    _notices: dict[str, None] = field(default_factory=dict, init=False)
    _usage: Usage = field(default_factory=Usage, init=False)
    _began: float = field(default=0.0, init=False)  # when work on the current set did

    def __post_init__(self) -> None:
        self._settings = Settings(self.device, "off", self.time_limit)
        if not isinstance(self.seed, int | np.integer) or not 0 <= self.seed < 1 << 63:
            raise InputError(f"the seed is a whole number from 0, not {self.seed!r}")

    def add(self, name: str, dataset: Dataset) -> None:
        """Probe one set of features, and keep none of its rows."""
        self._began = perf_counter()
        if dataset.tags:
            raise InputError(f"the rows of {name} carry sets of tags: give each row one label")
        split = TRAIN if {TRAIN, TEST} <= dataset.splits.keys() else None
        data, problems = dataset.split(split), pose(dataset, split)
        pairs = self._solve(dataset, problems)
        accuracy = self._accuracy(dataset, split)
        softmax = self._softmax(dataset, split, pairs)
        shuffled = self._solve(self._shuffled(data), pose(data))
        separable = [result for result in pairs if _answer(result) is Answer.SEPARABLE]
        margins, unfinished_margins = self._margins(dataset, separable)
        tested = [count for count in on_test(dataset, [r.finding for r in separable]) if count]
        probe = Probe(
            name=name,
            rows=data.matrix.shape[0],
            columns=data.matrix.shape[1],
            pairs=len(pairs),
            separable_pairs=len(separable),
            shuffled_separable_pairs=_count(shuffled, Answer.SEPARABLE),
            softmax=softmax,
            margin=float(f"{median(margins):.6g}") if margins else None,
            accuracy=accuracy.of_probe,
            baseline=accuracy.of_commonest,
            test_rows=accuracy.rows,
            split=split,
            fingerprint=dataset.fingerprint,
            seconds=round(perf_counter() - self._began, 6),
            rounding_pairs=_count(pairs, Answer.ONLY_BY_ROUNDING),
            shuffled_rounding_pairs=_count(shuffled, Answer.ONLY_BY_ROUNDING),
            plane_accuracy=fmean(count.accuracy for count in tested) if tested else None,
            undecided_pairs=_count(pairs, Answer.UNDECIDED),
            shuffled_undecided_pairs=_count(shuffled, Answer.UNDECIDED),
            unfinished_margins=unfinished_margins,
        )
        self._first = self._first or envelope.Envelope(
            **envelope.fields("probe", dataset, Usage(), 0)
        )
        self._notices |= dict.fromkeys(dataset.notices)
        self.probes.append(probe)

    def document(self, interrupted: bool = False) -> ProbeDocument:
        """The JSON document of what has been probed."""
        assert self._first is not None
        self._first.data.notices = list(self._notices)
        return ProbeDocument(
            format=self._first.format,
            command=self._first.command,
            data=self._first.data,
            **envelope.usage_fields(self._usage),
            seconds=round(sum(probe.seconds for probe in self.probes), 6),
            machine=self._first.machine,
            results=self.probes,
            seed=int(self.seed),
            interrupted=interrupted,
        )

    def _settings_now(self) -> Settings:
        earlier = sum(probe.seconds for probe in self.probes)
        return self._settings.after(earlier + perf_counter() - self._began)

    def _solve(self, data: Dataset, problems: Sequence[Problem], **analyses: bool) -> Results:
        settings = replace(self._settings_now(), analyses=analyses)
        results = run.solve(data, problems, settings, listener=run.Listener(notice=self.notify))
        self._usage = self._usage.plus(results.usage)
        return results

    def _shuffled(self, data: Dataset) -> Dataset:
        """The same rows and class sizes, with the labels dealt out at random."""
        return replace(data, codes=np.random.default_rng(self.seed).permutation(data.codes))

    def _softmax(self, dataset: Dataset, split: str | None, pairs: Results) -> Answer:
        """A softmax layer holds a plane for every pair, so it does no better than any pair."""
        if len(pairs) == 1:
            return _answer(pairs[0])
        for answer in (Answer.NOT_SEPARABLE, Answer.ONLY_BY_ROUNDING):
            if _count(pairs, answer):
                return answer
        return _answer(self._solve(dataset, pose(dataset, split, ["softmax"]))[0])

    def _margins(self, dataset: Dataset, separable: list[Result]) -> tuple[list[float], int]:
        """The pairs' widest margins over their radii, and how many more were not found."""
        if not separable:
            return [], 0
        drawn = np.random.default_rng(self.seed).permutation(len(separable))[:MOST_MARGINS]
        problems = [separable[k].finding.problem for k in sorted(drawn)]
        data, margins = dataset.split(problems[0].split), []
        for result in self._solve(dataset, problems, max_margin=True):
            if result.margin and not result.stopped_by:
                rows = np.concatenate([data.rows_of(c) for c in result.finding.problem.members])
                if radius := _radius(data, rows):
                    margins.append(result.margin[0] / radius)
        return margins, len(problems) - len(margins)

    def _accuracy(self, dataset: Dataset, split: str | None) -> _Accuracy:
        if split:
            train, test = (np.asarray(dataset.splits[name]) for name in (TRAIN, TEST))
        else:
            held = training.stratified(dataset.codes, training.FOLDS, self.seed) == 0
            held &= dataset.counts[dataset.codes] > 1  # a class's only row is needed to learn it
            train, test = np.flatnonzero(~held), np.flatnonzero(held)
        if not len(test):
            return _Accuracy(None, None, 0)
        present, codes = np.unique(dataset.codes[train], return_inverse=True)
        truth = dataset.codes[test]
        baseline = float((truth == present[np.bincount(codes).argmax()]).mean())
        matrix = dataset.split(split).matrix if split else dataset.matrix.take(train)
        clock = Clock(self._settings_now().time_limit)
        devices = training.devices_for(self.device, matrix, len(present), self.notify)
        try:
            layer = training.fit(devices, clock, matrix, codes, self.seed)
        except Stopped:
            return _Accuracy(None, baseline, len(test))
        self._usage = self._usage.plus(training.usage(devices))
        predicted = present[layer.scores(dataset.matrix.values[test]).argmax(axis=1)]
        return _Accuracy(float((predicted == truth).mean()), baseline, len(test))


def _answer(result: Result) -> Answer:
    """A yes counts as undecided until it is known whether it rests on rounding."""
    if result.verdict is not Verdict.SEPARABLE:
        return Answer(result.verdict.value)
    answers = {True: Answer.ONLY_BY_ROUNDING, False: Answer.SEPARABLE, None: Answer.UNDECIDED}
    return answers[only_by_rounding(result.finding)]


def _count(results: Results, answer: Answer) -> int:
    return sum(_answer(result) is answer for result in results)


def _radius(data: Dataset, rows: Index) -> float:
    """The root mean square of the rows' distances from their mean."""
    matrix = data.matrix
    unit = float(matrix.magnitudes.max())
    if matrix.sparse:
        block = toward_zero(matrix.values[rows])[0] / unit
        squares, sums = block.data @ block.data, block.sum(axis=0)
    else:
        origin, squares, sums = matrix.dense(rows[:1]) / np.float64(unit), 0.0, 0.0
        for part in chunks(len(rows), matrix.shape[1]):
            block = matrix.dense(rows[part]) / np.float64(unit) - origin
            squares, sums = squares + np.vdot(block, block), sums + block.sum(axis=0)
    variance = squares / len(rows) - np.square(sums / len(rows)).sum()
    return unit * float(np.sqrt(max(variance, 0)))
