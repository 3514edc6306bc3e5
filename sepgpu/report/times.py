"""The charts of a run's times, as positions from 0 to 100 that a template draws."""

from collections.abc import Iterator
from math import ceil, floor, log10
from statistics import median
from typing import NamedTuple

from sepgpu.documents.table import seconds
from sepgpu.engine.findings import Verdict
from sepgpu.report.comparison import PAPER
from sepgpu.report.schema import PAIR, REST, Document, Entry

MOST_DOTS = 200  # in a strip: beyond this, evenly spaced ranks
SHORTEST = 1e-6  # the document's resolution, in seconds
_TITLES = {PAIR: "Each pair", REST: "Each class against the rest"}

Series = dict[str, list[float]]


class Strip(NamedTuple):
    """One solver's times. `text` is the median in words."""

    name: str
    dots: list[float]
    median: float
    text: str


class Chart(NamedTuple):
    """It is `thinned` if some strip has more problems than dots."""

    ticks: list[tuple[float, str]]
    groups: dict[str, list[Strip]]
    thinned: bool


def chart(document: Document) -> Chart | None:
    """Strips of the decided problems' times on one log scale, if there are any."""
    if not document.decided:
        return None
    groups = {title: _drawable(series) for title, series in _groups(document)}
    every = [time for series in groups.values() for times in series.values() for time in times]
    low, high = floor(log10(min(every))), floor(log10(max(every))) + 1

    def place(time: float) -> float:
        return round(100 * (log10(time) - low) / (high - low), 1)

    def strip(name: str, times: list[float]) -> Strip:
        dots = [place(time) for time in times[:: ceil(len(times) / MOST_DOTS)]]
        middle = median(times)
        return Strip(name, dots, place(middle), _duration(middle))

    powers = range(low, high + 1, ceil((high - low) / 6))
    ticks = [(place(10.0**power), _duration(10.0**power, "g")) for power in powers]
    strips = {
        title: [strip(name, times) for name, times in series.items()]
        for title, series in groups.items()
    }
    longest = max(len(times) for series in groups.values() for times in series.values())
    return Chart(ticks, strips, longest > MOST_DOTS)


def phases(document: Document) -> list[tuple[str, float, str]]:
    """Each phase that took time, with its share of the longest and its seconds."""
    spent = {name: time for name, time in document.phases.items() if time}
    longest = max(spent.values(), default=1)
    return [
        (name, round(100 * time / longest, 1), str(seconds(time))) for name, time in spent.items()
    ]


def _drawable(series: Series) -> Series:
    """The solvers that have times, each in order and with none too short for a log scale."""
    return {
        name: sorted(max(time, SHORTEST) for time in times)
        for name, times in series.items()
        if times
    }


def _duration(time: float, style: str = ".3g") -> str:
    if time >= 1000:
        return f"{time:,.0f} s"
    return f"{time:{style}} s" if time >= 1 else f"{1000 * time:{style}} ms"


def _groups(document: Document) -> Iterator[tuple[str, Series]]:
    kinds = dict.fromkeys([PAIR, REST, *(entry.kind for entry in document.others())])
    for split in document.data.splits:
        for kind in kinds:
            posed = document.select(split, kind)
            if not (decided := [entry for entry in posed if entry.decided]):
                continue
            title = _TITLES.get(kind, f"The {kind} problem")
            title += f", {split.name}" if split.name else ""
            if len(decided) < len(posed):
                title += f": the {len(decided):,} decided, of {len(posed):,}"
            yield title, _series(document, decided)


def _series(document: Document, entries: list[Entry]) -> Series:
    series = {"sepgpu": [entry.seconds for entry in entries]}
    for name in document.peers:
        answers = [e.peers[name] for e in entries if e.peers and name in e.peers]
        times = [answer.seconds for answer in answers if answer.verdict is not Verdict.UNDECIDED]
        series[name if len(times) == len(entries) else f"{name}, on {len(times):,}"] = times
    published = [entry.paper for entry in entries if entry.paper]
    series[PAPER] = [answer.seconds for answer in published]
    series["Zhong et al."] = [a.zhong_seconds for a in published if a.zhong_seconds is not None]
    return series
