"""The published verdicts and times.

They come from "On Linear Separability of the MNIST Handwritten Digits Dataset" (arXiv 2603.12850).
"""

import csv
from pathlib import Path
from typing import Any

HARDWARE = "other hardware: Colab's Xeon at 2.0 GHz, solver time only"
ZHONG_HARDWARE = "other hardware: Matlab on a Xeon Silver 4210"


def annotate(problems: list[dict[str, Any]]) -> None:
    """Put the paper's figures beside each of our MNIST results."""
    with Path(__file__).with_name("paper_results.csv").open(newline="") as file:
        rows = {(r["split"], r["positive"], r["negative"]): r for r in csv.DictReader(file)}
    for problem in problems:
        row = rows[problem["split"], problem["positive"], problem["negative"] or "rest"]
        times = {name: float(row[name]) for name in ("seconds", "zhong_seconds") if row[name]}
        problem["paper"] = {"verdict": row["verdict"], **times}
