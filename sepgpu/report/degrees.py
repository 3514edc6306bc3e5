"""How separable, beyond yes and no: which yeses may be luck, and the problems in rank order."""

from collections.abc import Iterator
from math import inf
from typing import Any

from sepgpu.bench import paper
from sepgpu.documents.table import Cell, Count, Empty, Label, Number, Table, Text
from sepgpu.documents.words import plural, some
from sepgpu.engine.findings import Verdict
from sepgpu.report.schema import PAIR, REST, Document

LIKELY = 0.5  # the chance from which a yes may be luck
MOST_NAMED = 6  # problems in a sentence
_TITLES = {PAIR: "Pairs", REST: "One against the rest"}


def luck(document: Document) -> str:
    """The one warning of a run in which random labels would probably give some of its yeses."""
    yeses: list[Any] = [e for e in document.problems if e.verdict is Verdict.SEPARABLE]
    lucky = [entry for entry in yeses if (entry.chance or 0) >= LIKELY]
    if not lucky:
        return ""
    chances = [entry.chance for entry in lucky]
    low, high = (f"{end:.0%}" for end in (min(chances), max(chances)))
    if len(yeses) == 1:
        which = "This yes"
    elif len(lucky) == len(yeses):
        which = f"All {len(yeses):,} yeses" if len(yeses) > 2 else "Both yeses"
    else:
        which = f"{len(lucky):,} of the {len(yeses):,} yeses"
        if 2 * len(lucky) <= len(yeses) or len(lucky) <= MOST_NAMED:
            which += f" ({some([entry.heading for entry in lucky], MOST_NAMED)})"
    return (
        f"{which} may be luck: with so few rows for {plural(document.data.columns, 'column')}, "
        "random labels would probably be separable too "
        f"(chance: about {low if low == high else f'{low} to {high}'}). Such a yes is true, but "
        "says little about the labels. More rows, or accuracy on held-out rows, would say more."
    )


def rankings(document: Document, most_rows: int | None = None) -> Iterator[Table]:
    """For each split and kind: the problems that have rows to remove or a margin, hardest first."""
    entries: list[Any] = document.problems
    groups: dict[tuple[str | None, str], list[Any]] = {}
    for entry in entries:
        if entry.two_sided:
            groups.setdefault((entry.split, entry.kind), []).append(entry)
    for (split, kind), group in groups.items():
        # A stopped search's margin may be far below the widest.
        measured = [e for e in group if e.removal or (e.max_margin and not e.reason)]
        unfinished = sum(bool(e.reason) and not e.removal for e in group)
        if len(measured) > 1:
            title = ", ".join(filter(None, [_TITLES[kind], split, "least separable first"]))
            yield _ranking(title, sorted(measured, key=_ease), unfinished, most_rows)


def _ease(entry: Any) -> tuple[float, float]:
    if entry.removal:
        return -entry.removal.upper, -entry.removal.lower
    return inf, entry.max_margin.lower


def _ranking(title: str, ranked: list[Any], unfinished: int, most_rows: int | None) -> Table:
    shown, notes = ranked[:most_rows], []
    columns: dict[str, list[Cell]] = {
        "problem": [Label(" vs ".join(entry.side_names)) for entry in shown],
        "rank": [Count(rank + 1) for rank in range(len(shown))],
    }
    if any(entry.removal for entry in shown):
        columns["rows to remove"] = [_count(e.removal and e.removal.upper) for e in shown]
        columns["at least"] = [_count(e.removal and e.removal.lower) for e in shown]
        columns["fewest"] = [_fewest(entry.removal) for entry in shown]
        notes.append(
            "Removing that many rows is proved to be enough, and the fewest is between the two "
            "counts. Where they differ, the order is that of the best removals found."
        )
    if any(entry.max_margin for entry in shown):
        columns["margin"] = [
            Number(entry.max_margin.lower, ".4g") if entry.max_margin else Empty()
            for entry in shown
        ]
        notes.append("A margin is a proved lower bound on the widest, in the columns' own units.")
    if any(entry.paper and entry.kind == PAIR for entry in shown):
        columns["Zhong"] = [_count(paper.zhong_rank(*entry.side_names)) for entry in shown]
        notes.append("Zhong: the first eight in Zhong et al.'s order, by a measure of their own.")
    if unfinished:
        notes.append(f"Unfinished, and so not ranked: {plural(unfinished, 'problem')}.")
    if len(shown) < len(ranked):
        notes.append(f"The first {len(shown)} of {len(ranked):,} lines; --json saves them all.")
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), " ".join(notes))


def _count(value: int | None) -> Cell:
    return Empty() if value is None else Count(value)


def _fewest(removal: Any) -> Cell:
    return Text("yes") if removal and removal.lower == removal.upper else Empty()
