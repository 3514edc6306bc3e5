"""Results of `bench` and `check` as the JSON document that every table and page is made from."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
from msgspec.structs import asdict

from sepgpu.bench import paper
from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.documents import envelope
from sepgpu.engine import twins
from sepgpu.engine.analyses import ANALYSES
from sepgpu.engine.analyses.rounding import only_by_rounding
from sepgpu.engine.findings import Verdict
from sepgpu.engine.results import Result, Results
from sepgpu.proof.cores import Core
from sepgpu.proof.problem import Problem
from sepgpu.report.schema import Document, Entry, ListedCore, ListedRows, PaperAnswer, Twins

MOST_ROWS = 20  # listed from a core or a group of twins; the certificate has the whole core

Naming = Callable[[Problem], str | None]  # the file that holds a problem's certificate


def build(command: str, results: Results, saved_as: Naming | None = None) -> Document:
    dataset = results.dataset
    entries = [_entry(result, saved_as) for result in results]
    if command == "check":
        _add_twins(results, entries)
    document = Document(
        **envelope.fields(command, dataset, results.usage, results.seconds),
        referee=results.referee,
        phases={name: round(seconds, 6) for name, seconds in results.phases.items()},
        interrupted=results.interrupted,
        problems=entries,
    )
    parts = {name: dataset.split(name) for name in dict.fromkeys(entry.split for entry in entries)}
    document.data.splits = [
        envelope.Split(
            name, part.counts.tolist(), part.tag_counts or None, part.known_counts or None
        )
        for name, part in parts.items()
    ]
    document.data.tags = list(dataset.tags)
    document.data.notices += results.notices
    return document


def add_paper(document: Document) -> None:
    """Put the paper's figures beside each of our MNIST results that it has too."""
    published = paper.published()
    for entry in document.problems:
        if row := published.get((entry.split, entry.positive, entry.negative)):
            entry.paper = PaperAnswer(Verdict(row.verdict), row.seconds, row.zhong_seconds)


def _entry(result: Result, saved_as: Naming | None) -> Entry:
    finding, problem = result.finding, result.finding.problem
    names = problem.names(result.dataset)
    entry = Entry(
        split=problem.split,
        positive=names.positive,
        negative=names.negative,
        verdict=finding.verdict,
        referee=finding.ruling,
        seconds=round(finding.seconds, 6),
        certificate=saved_as(problem) if saved_as else None,
        kind=problem.kind,
        stage=result.stage,
        notes=result.notes,
        chance=result.chance,
        constant=result.constant,
    )
    entry.only_by_rounding = only_by_rounding(finding)
    if finding.stop:
        entry.reason, entry.stopped_by = result.reason, result.stopped_by
    if names.classes:
        entry.title, entry.classes = result.title, list(names.classes)
    if isinstance(core := finding.evidence, Core):
        entry.core = _listed_core(result.dataset.split(problem.split), core, names.classes)
    for analysis in ANALYSES if finding.sections else ():
        if fields := analysis.fields(finding, result.dataset.split(problem.split)):
            for name, value in asdict(fields).items():
                setattr(entry, name, value)
    return entry


def _listed_core(data: Dataset, core: Core, scores: tuple[str, ...] | None) -> ListedCore:
    weights = [float(f"{weight:.4g}") for weight in core.weights[:MOST_ROWS].tolist()]
    rivals = [scores[k] for k in core.rivals[:MOST_ROWS].tolist()] if scores else None
    return ListedCore(**asdict(_listed(data, core.rows)), weights=weights, rivals=rivals)


def _listed(data: Dataset, rows: Index) -> ListedRows:
    first = rows[:MOST_ROWS]
    labels = [data.classes[code] for code in data.codes[first].tolist()]
    return ListedRows(len(rows), data.source_rows(first), labels, data.names_of(first))


def _add_twins(results: Results, entries: list[Entry]) -> None:
    """List, under each no, the identical rows on which different scores must win."""
    by_split: dict[str | None, _TwinsByClass] = {}
    for result, entry in zip(results, entries, strict=True):
        if entry.core is None:
            continue
        data, problem = results.dataset.split(entry.split), result.finding.problem
        if entry.split not in by_split:
            by_split[entry.split] = _TwinsByClass(data)
        winners = {code: winner for code, winner, _ in problem.comparisons(data)}
        groups = by_split[entry.split].in_conflict(winners)
        listed = [_listed(data, _mixed(data, group)) for group in groups[:MOST_ROWS]]
        entry.twins = Twins(len(groups), listed)


class _TwinsByClass:
    """The groups of identical rows whose labels differ, and which groups each class is in."""

    def __init__(self, data: Dataset) -> None:
        self._codes, self._classes = data.codes, len(data.classes)
        self._groups = twins.conflicting(data.matrix, np.arange(len(data.codes)), data.codes)
        self._holding: dict[int, set[int]] = defaultdict(set)
        for number, group in enumerate(self._groups):
            for code in data.codes[group].tolist():
                self._holding[code].add(number)

    def in_conflict(self, winners: dict[int, int]) -> list[Index]:
        """The groups, on these classes alone, whose classes do not all have one winning score."""
        won: dict[int, set[int]] = defaultdict(set)
        for code, winner in winners.items():
            won[winner] |= self._holding[code]
        counts = Counter(number for numbers in won.values() for number in numbers)
        groups = [self._groups[number] for number in sorted(counts) if counts[number] > 1]
        posed = np.zeros(self._classes, bool)
        posed[list(winners)] = True
        return [group[posed[self._codes[group]]] for group in groups]


def _mixed(data: Dataset, group: Index) -> Index:
    """The group with one row of each label first, so that a short list shows the conflict."""
    firsts = np.sort(np.unique(data.codes[group], return_index=True)[1])
    return np.append(group[firsts], np.delete(group, firsts))
