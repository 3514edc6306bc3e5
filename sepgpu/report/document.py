"""Results of `bench` and `check` as the JSON document that every table and page is made from."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.matrix import Index
from sepgpu.engine.separability import certificate, twins
from sepgpu.engine.separability.results import Core, Result
from sepgpu.engine.separability.run import Results
from sepgpu.report import envelope
from sepgpu.report.envelope import Document

MOST_ROWS = 20  # listed from a core or a group of twins; the certificate has the whole core


def build(command: str, results: Results, certificates: bool) -> Document:
    dataset = results.dataset
    splits = list(dict.fromkeys(result.split for result in results))
    problems = [_problem(result, certificates) for result in results]
    if command == "check":
        _add_twins(results, problems)
    found = envelope.build(command, dataset, results.device, results.seconds)
    found["data"]["splits"] = [
        {"name": s, "counts": dataset.split(s).counts.tolist()} for s in splits
    ]
    return found | {
        "referee": results.referee,
        "phases": {name: round(seconds, 6) for name, seconds in results.phases.items()},
        "interrupted": results.interrupted,
        "problems": problems,
    }


def _problem(result: Result, certificates: bool) -> Document:
    finding, dataset = result.finding, result.dataset
    saved = certificates and finding.evidence is not None
    entry: Document = {
        "split": result.split,
        "positive": result.positive,
        "negative": result.negative,
        "verdict": result.verdict.value,
        "referee": result.referee,
        "seconds": round(result.seconds, 6),
        "certificate": certificate.file_name(dataset.classes, finding.problem) if saved else None,
    }
    if result.reason:
        entry["reason"] = result.reason
    if result.notes:
        entry["notes"] = list(result.notes)
    if isinstance(core := finding.evidence, Core):
        weights = [float(f"{weight:.4g}") for weight in core.weights[:MOST_ROWS]]
        entry["core"] = _rows(dataset.split(result.split), core.rows) | {"weights": weights}
    if result.separation:
        entry["separation"], entry["separated_rows"] = result.separation, result.separated_rows
        entry["separating_columns"] = result.separating_columns
    if result.margin:
        lower, upper = result.margin
        entry["max_margin"] = {"lower": lower, "upper": upper, "support_rows": result.support_rows}
        entry["max_margin"] |= zip("wb", result.hyperplane or (), strict=True)
    return entry


def _rows(data: Dataset, rows: Index) -> Document:
    first = rows[:MOST_ROWS]
    labels = [data.classes[code] for code in data.codes[first]]
    return {"size": len(rows), "rows": data.source_rows(first), "labels": labels}


def _add_twins(results: Results, problems: list[Document]) -> None:
    """List, under each no, the identical rows that stand on both of its sides."""
    by_split: dict[str | None, dict[tuple[int, int], list[Index]]] = {}
    for result, entry in zip(results, problems, strict=True):
        if "core" not in entry:
            continue
        data, (split, *codes) = results.dataset.split(result.split), result.finding.problem
        if split not in by_split:
            by_split[split] = defaultdict(list)
            for group in twins.conflicting(data.matrix, np.arange(len(data.codes)), data.codes):
                present = [REST, *np.unique(data.codes[group]).tolist()]
                for pair in combinations(present, 2):
                    by_split[split][pair].append(group)
        groups = by_split[split][min(codes), max(codes)]
        shown = (
            g if REST in codes else g[np.isin(data.codes[g], codes)] for g in groups[:MOST_ROWS]
        )
        entry["twins"] = {
            "count": len(groups),
            "groups": [_rows(data, _mixed(data, g)) for g in shown],
        }


def _mixed(data: Dataset, group: Index) -> Index:
    """The group with one row of each label first, so that a short list shows the conflict."""
    firsts = np.sort(np.unique(data.codes[group], return_index=True)[1])
    return np.append(group[firsts], np.delete(group, firsts))
