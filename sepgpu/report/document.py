"""Results of `bench` and `check` as the JSON document that every table and page is made from."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from sepgpu.bench import paper
from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.matrix import Index
from sepgpu.documents import envelope
from sepgpu.engine.separability import certificate, clock, twins
from sepgpu.engine.separability.results import Core, Result
from sepgpu.engine.separability.run import Results
from sepgpu.report.analyses import MaxMargin
from sepgpu.report.schema import (
    INTERRUPTED,
    Document,
    Entry,
    ListedCore,
    ListedRows,
    PaperAnswer,
    Twins,
    Verdict,
)

MOST_ROWS = 20  # listed from a core or a group of twins; the certificate has the whole core

_VERDICTS = {verdict.value: verdict for verdict in Verdict}  # quicker than calling the enum

TwinsByPair = dict[tuple[int, int], list[Index]]


def build(command: str, results: Results, certificates: bool) -> Document:
    dataset = results.dataset
    entries = [_entry(result, certificates) for result in results]
    if command == "check":
        _add_twins(results, entries)
    document = Document(
        **envelope.fields(command, dataset, results.device, results.seconds),
        referee=results.referee,
        phases={name: round(seconds, 6) for name, seconds in results.phases.items()},
        interrupted=results.interrupted,
        problems=entries,
    )
    document.data.splits = [
        envelope.Split(name, dataset.split(name).counts.tolist())
        for name in dict.fromkeys(entry.split for entry in entries)
    ]
    return document


def add_paper(document: Document) -> None:
    """Put the paper's figures beside each of our MNIST results that it has too."""
    published = paper.published()
    for entry in document.problems:
        if row := published.get((entry.split, entry.positive, entry.negative)):
            entry.paper = PaperAnswer(Verdict(row.verdict), row.seconds, row.zhong_seconds)


def _entry(result: Result, certificates: bool) -> Entry:
    finding, dataset = result.finding, result.dataset
    saved = certificates and finding.evidence is not None
    entry = Entry(
        split=result.split,
        positive=result.positive,
        negative=result.negative,
        verdict=_VERDICTS[result.verdict],
        referee=finding.referee,
        seconds=round(finding.seconds, 6),
        certificate=certificate.file_name(dataset.classes, finding.problem) if saved else None,
        reason=finding.reason,
        stopped_by=INTERRUPTED if finding.reason == clock.INTERRUPTED else None,
        notes=finding.notes,
    )
    if isinstance(core := finding.evidence, Core):
        listed = _listed(dataset.split(result.split), core.rows)
        weights = [float(f"{weight:.4g}") for weight in core.weights[:MOST_ROWS].tolist()]
        entry.core = ListedCore(listed.size, listed.rows, listed.labels, weights=weights)
    if finding.separation or finding.widest:
        _add_analyses(entry, result)
    return entry


def _add_analyses(entry: Entry, result: Result) -> None:
    separation: Any = result.separation
    entry.separation = separation
    entry.separated_rows = result.separated_rows
    entry.separating_columns = result.separating_columns
    if result.margin:
        lower, upper = result.margin
        w, b = result.hyperplane or (None, None)
        entry.max_margin = MaxMargin(float(lower), float(upper), result.support_rows or [], w, b)


def _listed(data: Dataset, rows: Index) -> ListedRows:
    first = rows[:MOST_ROWS]
    labels = [data.classes[code] for code in data.codes[first].tolist()]
    return ListedRows(len(rows), data.source_rows(first), labels)


def _add_twins(results: Results, entries: list[Entry]) -> None:
    """List, under each no, the identical rows that stand on both of its sides."""
    by_split: dict[str | None, TwinsByPair] = {}
    for result, entry in zip(results, entries, strict=True):
        if entry.core is None:
            continue
        split, *codes = result.finding.problem
        data = results.dataset.split(split)
        if split not in by_split:
            by_split[split] = _twins_by_pair(data)
        groups = by_split[split].get((min(codes), max(codes)), [])
        shown = groups[:MOST_ROWS]
        if REST not in codes:
            shown = [group[np.isin(data.codes[group], codes)] for group in shown]
        entry.twins = Twins(len(groups), [_listed(data, _mixed(data, group)) for group in shown])


def _twins_by_pair(data: Dataset) -> TwinsByPair:
    """The groups of identical rows in which two classes meet, by their codes, lower first."""
    found: TwinsByPair = defaultdict(list)
    for group in twins.conflicting(data.matrix, np.arange(len(data.codes)), data.codes):
        present = [REST, *np.unique(data.codes[group]).tolist()]
        for pair in combinations(present, 2):
            found[pair].append(group)
    return found


def _mixed(data: Dataset, group: Index) -> Index:
    """The group with one row of each label first, so that a short list shows the conflict."""
    firsts = np.sort(np.unique(data.codes[group], return_index=True)[1])
    return np.append(group[firsts], np.delete(group, firsts))
