"""The tables of a parts analysis, from its JSON document alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import TYPE_CHECKING

from sepgpu.bench import essay
from sepgpu.report.envelope import Document
from sepgpu.report.parts_document import METHOD_NAMES, select
from sepgpu.report.table import Table
from sepgpu.report.words import plural

if TYPE_CHECKING:
    from sepgpu.engine.parts.analysis import Result

SIZES = (1, 2, 3, 5, 10, 20)
TIES = "Ties: components whose variances lie within a standard error, so that either is arbitrary."


def tables(document: Document, by_cut: bool = True) -> Iterator[Table]:
    """The overall tables."""
    yield _explained(document)
    if by_cut:
        for cut in document["cuts"]:
            results = select(document, cut=cut["name"])
            yield _results(f"Cut {cut['name']}", "class", results, document)
    yield _cuts(document)
    if len(sizes := _sizes(document["results"], document["components"])) > 1:
        yield _stability(document, sizes[1:])
    if "methods" in document["results"][0]:
        yield _methods(document["results"])


def class_tables(document: Document, label: str) -> Iterator[Table]:
    """The tables of one class."""
    results = select(document, label=label)
    yield _results(f"Class {label}", "cut", results, document)
    sizes = _sizes(results, document["components"])
    rows = [[r["cut"], *(_swept([r], "r2", k) for k in sizes)] for r in results]
    yield Table("Held-out pixel R² as k grows", ["cut", *(f"k = {k}" for k in sizes)], rows)
    if "methods" in results[0]:
        yield _methods(results)


def _is_mnist(document: Document) -> bool:
    return document["data"]["name"] == "mnist"


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:z.3f}"


def _mean(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    return _number(fmean(known) if known else None)


def _explained(document: Document) -> Table:
    k, rows, note = document["components"], [], ""
    published = essay.TABLE_1 if _is_mnist(document) and k == essay.COMPONENTS else {}
    for cut in document["cuts"]:
        results = select(document, cut=cut["name"])
        for side, part in enumerate(cut["parts"]):
            rows.append([cut["name"], part, f"{fmean(r['explained'][side] for r in results):.2%}"])
            if cut["name"] in published:
                rows[-1].append(f"{published[cut['name']][side]:.2f}%")
    header = ["cut", "part", "explained", "essay"][: max(map(len, rows))]
    if "essay" in header and document["sample"] != "essay":
        note = "The essay used other images: 500 of each digit."
    elif "essay" in header and select(document, cut="top-bottom"):
        note = "The essay's 54.79% is probably a misprint: its other three figures agree."
    title = f"Table 1. Variance explained by {plural(k, 'component')}, mean over classes"
    return Table(title, header, [row + [""] * (len(header) - len(row)) for row in rows], note)


def _results(title: str, by: str, results: list[Result], document: Document) -> Table:
    resampled, rows = bool(document["resamples"]), []
    for r in results:
        ties = [
            " ".join(f"{j}≈{j + 1}" for j in own[:2]) + "…" * (len(own) > 2)
            for own in r["near_ties"]
        ]
        rows.append(
            [
                r[by],
                _number(r["correlations"][0]),
                *(
                    ["{:.3f}–{:.3f}".format(*r["interval"]), f"{r['p_value']:.2g}"]
                    if resampled
                    else []
                ),
                _number(r["held_out_correlations"][0]),
                _number(r["r2"]),
                *ties,
            ]
        )
    evidence = ["95% interval", "p"] if resampled else []
    parts = next(c["parts"] for c in document["cuts"] if c["name"] == results[0]["cut"])
    names = parts if by == "class" else ["first", "second"]
    header = [by, "ρ", *evidence, "held-out ρ", "R²", *(f"{name} ties" for name in names)]
    note = f"ρ: first canonical correlation. R²: of the second part's pixels, held out. {TIES}"
    return Table(title, header, rows, note)


def _cuts(document: Document) -> Table:
    rows = []
    for cut in document["cuts"]:
        results = select(document, cut=cut["name"])
        rows.append(
            [
                cut["name"],
                _mean(r["correlations"][0] for r in results),
                _mean(r["held_out_correlations"][0] for r in results),
                _mean(r["r2"] for r in results),
            ]
        )
    return Table("Each cut, mean over classes", ["cut", "ρ", "held-out ρ", "R²"], rows)


def _sizes(results: list[Result], k: int) -> list[int]:
    most = max(len(result["sweep"]["r2"]) for result in results)
    return sorted({size for size in (*SIZES, k, most) if size <= most})


def _swept(results: list[Result], field: str, k: int) -> str:
    """The mean at k, or a dash where some result's sweep ends sooner."""
    curves = [result["sweep"][field] for result in results]
    return _mean(c[k - 1] for c in curves) if min(map(len, curves)) >= k else _number(None)


def _stability(document: Document, sizes: list[int]) -> Table:
    groups: dict[str, list[Result]] = {}
    for result in document["results"]:
        groups.setdefault(result["class"], []).append(result)
    named = list(groups.items())
    if _is_mnist(document):
        for name, straight in (("curved", False), ("1, 4, 7", True)):
            own = [
                r for r in document["results"] if (r["class"] in essay.STRAIGHT_DIGITS) == straight
            ]
            named += [(name, own)] if own else []
    short = any(len(r["sweep"]["stability"]) < sizes[-1] for r in document["results"])
    return Table(
        "Stability of the first canonical pair as k grows",
        ["class", *(f"k = {k}" for k in sizes)],
        [[name, *(_swept(own, "stability", k) for k in sizes)] for name, own in named],
        "Absolute correlation with the variates at k = 1, mean over parts and cuts."
        + " A dash: too few images, or too low a rank, for that k." * short,
    )


def _methods(results: list[Result]) -> Table:
    cuts = list(dict.fromkeys(result["cut"] for result in results))
    cuts = cuts if len(cuts) == 2 else []
    rows = [["the training mean", *[_number(0)] * (len(cuts) + 1), "", ""]]
    for method in results[0]["methods"]:
        scores = [(r["cut"], r["methods"][method]) for r in results]
        wins = sum(r["methods"][method]["r2"] > r["methods"]["linear"]["r2"] for r in results)
        rows.append(
            [
                METHOD_NAMES[method],
                *(_mean(score["r2"] for own, score in scores if own == cut) for cut in cuts),
                _mean(score["r2"] for _, score in scores),
                "" if method == "linear" else f"{wins} of {len(results)}",
                _mean(score["held_out_correlation"] for _, score in scores),
            ]
        )
    return Table(
        "Held-out pixel R² of each method, on the same rows",
        ["method", *cuts, "mean", "wins", "held-out ρ"],
        rows,
        "R² is 0 for the training mean by definition. Wins: results with R² above the linear one.",
    )
