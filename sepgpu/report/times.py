"""The charts of a run's times, as positions from 0 to 100 that a template draws."""

from collections.abc import Iterator
from math import ceil, floor, log10
from statistics import median
from typing import Any

from sepgpu.report.envelope import Document
from sepgpu.report.verdicts import Entry, seconds, select

MOST_DOTS = 200  # in a strip: beyond this, evenly spaced ranks
SHORTEST = 1e-6  # the document's resolution, in seconds

Series = dict[str, list[float]]


def chart(document: Document) -> dict[str, Any]:
    """Strips of times on one log scale: the whole run, then each group of problems."""
    groups = {
        title: {name: sorted(max(t, SHORTEST) for t in own) for name, own in series.items() if own}
        for title, series in _groups(document)
    }
    every = [t for series in groups.values() for own in series.values() for t in own]
    low, high = floor(log10(min(every))), floor(log10(max(every))) + 1

    def place(time: float) -> float:
        return round(100 * (log10(time) - low) / (high - low), 1)

    def strip(name: str, times: list[float]) -> dict[str, Any]:
        dots = [place(time) for time in times[:: ceil(len(times) / MOST_DOTS)]]
        middle = median(times)
        return {"name": name, "dots": dots, "median": place(middle), "text": _duration(middle)}

    step = ceil((high - low) / 6)
    return {
        "ticks": [(place(10.0**k), _duration(10.0**k, "g")) for k in range(low, high + 1, step)],
        "groups": {t: [strip(*own) for own in series.items()] for t, series in groups.items()},
    }


def phases(document: Document) -> list[tuple[str, float, str]]:
    """Each phase that took time, with its share of the longest and its seconds."""
    spent = {name: time for name, time in document["phases"].items() if time}
    return [(n, round(100 * t / max(spent.values()), 1), seconds(t)) for n, t in spent.items()]


def _duration(time: float, style: str = ".3g") -> str:
    if time >= 1000:
        return f"{time:,.0f} s"
    return f"{time:{style}} s" if time >= 1 else f"{1000 * time:{style}} ms"


def _groups(document: Document) -> Iterator[tuple[str, Series]]:
    whole = {
        f"sepgpu, {kind}": [document[f"{kind}_seconds"]]
        for kind in ("cold", "warm")
        if f"{kind}_seconds" in document
    }
    for name, peer in document.get("peers", {}).items():
        whole[name + ", estimated" * bool(peer["sampled"])] = [peer["seconds"]]
    if published := [e["paper"]["seconds"] for e in document["problems"] if "paper" in e]:
        whole["the paper"] = [sum(published)]
    yield "The whole run", whole
    for split in document["data"]["splits"]:
        for kind, title in (("pairs", "Each pair"), ("rest", "Each class against the rest")):
            if entries := select(document, split["name"], kind):
                yield ", ".join(filter(None, [title, split["name"]])), _series(document, entries)


def _series(document: Document, entries: list[Entry]) -> Series:
    series = {"sepgpu": [e["seconds"] for e in entries]}
    for name in document.get("peers", {}):
        series[name] = [e["peers"][name]["seconds"] for e in entries if name in e.get("peers", {})]
    for name, field in (("the paper", "seconds"), ("Zhong et al.", "zhong_seconds")):
        series[name] = [e["paper"][field] for e in entries if field in e.get("paper", {})]
    return series
