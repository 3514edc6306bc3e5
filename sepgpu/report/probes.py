"""The table, the sentences and the plot of `probe`."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sepgpu.documents.table import Cell, Count, Empty, Label, Number, Percentage, Table, Text
from sepgpu.documents.words import plural, some
from sepgpu.engine.findings import Verdict
from sepgpu.probes.schema import Answer, Probe, ProbeDocument
from sepgpu.report import terminal
from sepgpu.report.verdicts import VerdictCell

# The plot's frame, in the units of its SVG.
LEFT, TOP, BOTTOM = 90, 15, 235
NARROWEST, WIDEST, STEP = 300, 610, 60  # it grows by a step for each set of features
LONGEST_TICK = 20
TICK_DROP = 4  # how far each character of a slanted name reaches down
MOST_TICKS = 30


class Series(NamedTuple):
    """A line of the plot: its points' places, and what each says."""

    name: str
    colour: str
    dashes: str
    points: list[tuple[float, float, str]]


def headline(document: ProbeDocument) -> str:
    """Which features do best."""
    results = document.results
    scored = [probe for probe in results if probe.accuracy is not None]
    if not scored:
        late = any(probe.unfitted for probe in results)
        cause = "no accuracy: the time limit ran out" if late else "too few rows to hold any out"
        return f"{plural(len(results), 'set')} of features, with {cause}."
    best = max(scored, key=lambda probe: probe.accuracy or 0)
    figures = f"{best.accuracy:.1%} of {plural(best.test_rows, 'held-out row')}"
    baseline = f"naming the commonest class gets {best.baseline or 0:.1%}"
    compared = f"{len(scored):,} sets of features" + " with an accuracy" * (scored != results)
    lead = f"Of {compared}, a linear probe does best on"
    lead = lead if len(scored) > 1 else "A linear probe was fitted to"
    standing = best.accuracy, best.test_rows, best.baseline
    tied = [p.name for p in scored if (p.accuracy, p.test_rows, p.baseline) == standing]
    names = some(tied) + " alike" * (len(tied) > 1)
    return f"{lead} {names}: it is right on {figures}, where {baseline}."


def table(document: ProbeDocument) -> Table:
    """One row for each set of features."""
    header = ["features", "rows", "columns", "pairs", "separable", "shuffled", "softmax"]
    rows = [
        [
            Label(probe.name),
            Count(probe.rows),
            Count(probe.columns),
            Count(probe.pairs),
            _at_least(probe.separable_pairs, probe.undecided_pairs),
            _at_least(probe.shuffled_separable_pairs, probe.shuffled_undecided_pairs),
            _softmax(probe.softmax),
            Empty("–") if probe.margin is None else Number(probe.margin, "#.2g"),
            _percentage(probe.accuracy),
        ]
        for probe in document.results
    ]
    unfinished = any(p.undecided_pairs or p.shuffled_undecided_pairs for p in document.results)
    note = (
        "The verdicts are proved. shuffled: the pairs that are separable under random labels. "
        "margin: the median widest margin of the separable pairs, over their rows' spread. "
        f"accuracy: an estimate, on {_held_out(document)}."
    )
    note += " +: at least so many, as some pairs are undecided." * unfinished
    return Table("Separability and accuracy", [*header, "margin", "accuracy"], rows, note)


def _softmax(answer: Answer) -> Cell:
    if answer is Answer.ONLY_BY_ROUNDING:
        return VerdictCell(Verdict.SEPARABLE, only_by_rounding=True)
    return VerdictCell(Verdict(answer.value))


def _at_least(count: int, undecided: int) -> Cell:
    return Text(f"{count:,}+") if undecided else Count(count)


def _share(count: int, undecided: int, pairs: int) -> float | None:
    """Of the pairs. The plot leaves out one that is not known."""
    return None if undecided else count / pairs


def _percentage(share: float | None) -> Cell:
    return Empty("–") if share is None else Percentage(100 * share, ".1f")


def _held_out(document: ProbeDocument) -> str:
    split, fifth = "the test split", "a seeded, stratified fifth of the rows"
    used = dict.fromkeys(split if probe.split else fifth for probe in document.results)
    return ", or else on ".join(sorted(used, reverse=True))


def remarks(document: ProbeDocument) -> Iterator[str]:
    """What the table alone could mislead about."""
    results = document.results
    if lucky := [p.name for p in results if 2 * p.shuffled_separable_pairs >= p.pairs]:
        yield (
            f"On {some(lucky)}, shuffled labels separate half of the pairs or more, so a yes says "
            "little there: go by the margin and the accuracy."
        )
    for probe in results:
        rounded = {"pair": probe.rounding_pairs, "shuffled pair": probe.shuffled_rounding_pairs}
        counts = [plural(count, noun) for noun, count in rounded.items() if count]
        if counts := counts + ["the softmax"] * (probe.softmax is Answer.ONLY_BY_ROUNDING):
            yield (
                f"On {probe.name}, only the rounding in the last digits could separate "
                f"{some(counts)}. That is not counted as separable."
            )
    if trained := [probe.name for probe in results if probe.split]:
        yield f"The verdicts on {some(trained)} are for the training rows."
    tested = [
        f"{p.plane_accuracy:.1%} for {p.name}" for p in results if p.plane_accuracy is not None
    ]
    if tested:
        yield f"On their pairs' test rows, the proved planes' mean accuracy is {some(tested)}."
    if unfitted := [probe.name for probe in results if probe.unfitted]:
        yield f"The time limit ran out before a linear probe was fitted to {some(unfitted)}."
    if open_layers := [probe.name for probe in results if probe.softmax is Answer.UNDECIDED]:
        yield f"The softmax is undecided (?) on {some(open_layers)}."
    for probe in results:
        left = {
            "pair": probe.undecided_pairs,
            "shuffled pair": probe.shuffled_undecided_pairs,
            "margin": probe.unfinished_margins,
        }
        if counts := [plural(count, noun) for noun, count in left.items() if count]:
            yield f"Unfinished on {probe.name}, and not counted: {some(counts)}."


def show(document: ProbeDocument) -> None:
    """Print the results."""
    terminal.say(headline(document))
    terminal.say()
    terminal.table(table(document))
    for remark in remarks(document):
        terminal.say(remark)


def variables(document: ProbeDocument) -> dict[str, Any]:
    """Those of the page's template."""
    results = document.results
    width = min(max(STEP * len(results), NARROWEST), WIDEST)
    places = [LEFT + width * (k + 0.5) / len(results) for k in range(len(results))]

    def series(name: str, colour: str, dashes: str, of: Callable[[Probe], float | None]) -> Series:
        points = [
            (round(x, 1), _height(share), f"{probe.name}, {name}: {share:.1%}")
            for x, probe in zip(places, results, strict=True)
            if (share := of(probe)) is not None
        ]
        return Series(name, colour, dashes, points)

    ticks = [(round(x, 1), _short(probe.name)) for x, probe in zip(places, results, strict=True)]
    return {
        "headline": headline(document),
        "table": table(document),
        "remarks": list(remarks(document)),
        "frame": (
            LEFT,
            LEFT + width,
            BOTTOM,
            BOTTOM + 30 + TICK_DROP * max(len(t) for _, t in ticks),
        ),
        "levels": [(_height(share), f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)],
        "ticks": ticks[:: -(-len(ticks) // MOST_TICKS)],
        "series": [
            series(
                "separable pairs",
                "amber",
                "none",
                lambda p: _share(p.separable_pairs, p.undecided_pairs, p.pairs),
            ),
            series(
                "with shuffled labels",
                "soft",
                "5 4",
                lambda p: _share(p.shuffled_separable_pairs, p.shuffled_undecided_pairs, p.pairs),
            ),
            series("held-out accuracy", "blue", "none", lambda p: p.accuracy),
        ],
    }


def _height(share: float) -> float:
    return round(BOTTOM - share * (BOTTOM - TOP), 1)


def _short(name: str) -> str:
    """The end of a name, which is where layers differ."""
    return name if len(name) <= LONGEST_TICK else "…" + name[1 - LONGEST_TICK :]
