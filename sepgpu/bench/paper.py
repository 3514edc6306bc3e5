"""The published verdicts and times.

They come from "On Linear Separability of the MNIST Handwritten Digits Dataset" (arXiv 2603.12850).
"""

import csv
from pathlib import Path
from typing import NamedTuple

HARDWARE = "other hardware: Colab's Xeon at 2.0 GHz, solver time only"
ZHONG_HARDWARE = "other hardware: Matlab on a Xeon Silver 4210"

# The least separable pairs of digits by Zhong et al.'s measure, hardest first.
ZHONG_ORDER = ("3-5", "3-8", "4-9", "7-9", "5-8", "2-8", "5-6", "2-3")


class Published(NamedTuple):
    verdict: str
    seconds: float
    zhong_seconds: float | None


def published() -> dict[tuple[str | None, str | None, str | None], Published]:
    """The paper's figures by split, positive and negative digit, which is None for the rest."""
    found: dict[tuple[str | None, str | None, str | None], Published] = {}
    with Path(__file__).with_name("paper_results.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            negative = None if row["negative"] == "rest" else row["negative"]
            zhong = float(row["zhong_seconds"]) if row["zhong_seconds"] else None
            figures = Published(row["verdict"], float(row["seconds"]), zhong)
            found[row["split"], row["positive"], negative] = figures
    return found


def zhong_rank(positive: str, negative: str) -> int | None:
    """A pair's place in Zhong et al.'s order, from 1, if it is among their first eight."""
    name = "-".join(sorted((positive, negative)))
    return ZHONG_ORDER.index(name) + 1 if name in ZHONG_ORDER else None
