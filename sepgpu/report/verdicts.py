"""The tables of `bench` and `check`, from their JSON document alone."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from sepgpu.bench import paper
from sepgpu.report.envelope import Document
from sepgpu.report.table import Table, Timing

Entry = dict[str, Any]

MATRIX_CLASSES = 12  # the most that fit in 80 columns
SHORT_LABEL = 4  # a longer label is a number in a matrix's header
MOST_DETAILED = 5050  # problems whose evidence a page holds: all that 100 classes pose
WORDS = {"separable": "yes", "not_separable": "no", "undecided": "?"}
_PAIR_TABLES = {"train": 1, "combined": 2, "test": 3}
_REST_TABLES = {"train": 6, "combined": 7, "test": 8}


def tables(document: Document, most_rows: int | None = None) -> Iterator[Table]:
    """Verdicts and, for `bench`, times. On MNIST they are numbered as in the paper."""
    bench = document["command"] == "bench"
    splits = sorted(document["data"]["splits"], key=lambda s: _PAIR_TABLES.get(s["name"], 0))
    pairs, rest = (
        [(s, found) for s in splits if (found := select(document, s["name"], kind))]
        for kind in ("pairs", "rest")
    )
    for split, entries in pairs:
        yield _pair_verdicts(document, split, entries, most_rows)
    for _, entries in pairs:
        if zhong := [e for e in entries if "zhong_seconds" in e.get("paper", {})]:
            yield _zhong(zhong)
    for split, entries in pairs if bench else ():
        if len(classes := classes_in(document, entries)) <= MATRIX_CLASSES:
            yield _pair_times(split, classes, entries)
    for split, entries in rest:
        yield _rest_verdicts(document, split, entries, most_rows)
    if rest and bench:
        yield _rest_times(rest, most_rows)


def select(document: Document, split: str | None, kind: str) -> list[Entry]:
    """One split's problems of one kind, "pairs" or "rest"."""
    rest = kind == "rest"
    return [
        e for e in document["problems"] if e["split"] == split and (e["negative"] is None) == rest
    ]


def classes_in(document: Document, entries: list[Entry]) -> list[str]:
    used = {entry[side] for entry in entries for side in ("positive", "negative")}
    return [name for name in document["data"]["classes"] if name in used]


def title(entry: Entry) -> str:
    other = "the rest" if entry["negative"] is None else entry["negative"]
    return f"{entry['positive']} vs {other}" + (f" ({entry['split']})" if entry["split"] else "")


def tally(entries: list[Entry]) -> str:
    counts = Counter(entry["verdict"] for entry in entries)
    return ", ".join(f"{counts[v]:,} {v.replace('_', ' ')}" for v in WORDS if counts[v])


def seconds(value: float) -> str:
    return f"{value:.3f}" if value < 10 else f"{value:,.1f}"


def _heading(number: int | None, text: str, split: Entry | None, entries: list[Entry]) -> str:
    numbered = f"Table {number}. " if "paper" in entries[0] else ""
    return numbered + text + (f", {split['name']}" if split and split["name"] else "")


def _sizes(document: Document, split: Entry) -> dict[str, int]:
    return dict(zip(document["data"]["classes"], split["counts"], strict=True))


def _matrix(
    classes: list[str], entries: list[Entry], cell: Callable[[Entry, bool], str], mirror: bool
) -> tuple[list[str], list[list[str]]]:
    """Column heads, and rows led by their class. Ours is above the diagonal, the paper's below."""
    short = all(len(name) <= SHORT_LABEL for name in classes)
    heads = classes if short else [f"#{k + 1}" for k in range(len(classes))]
    rows = [
        [name if short else f"{head} {name}"] for head, name in zip(heads, classes, strict=True)
    ]
    for row in rows:
        row += [""] * len(classes)
    for entry in entries:
        i, j = sorted(classes.index(entry[side]) for side in ("positive", "negative"))
        rows[i][j + 1] = cell(entry, False)
        if "paper" in entry or mirror:
            rows[j][i + 1] = cell(entry.get("paper", entry), "paper" in entry)
    for k, row in enumerate(rows):
        row[k + 1] = "-"
    return heads, rows


def _cut(rows: list[Any], most: int | None) -> tuple[list[Any], str]:
    if most is None or len(rows) <= most:
        return rows, ""
    return rows[:most], f" The first {most} of {len(rows):,} lines; --json saves them all."


def _pair_verdicts(
    document: Document, split: Entry, entries: list[Entry], most: int | None
) -> Table:
    classes, sizes = classes_in(document, entries), _sizes(document, split)
    heading = _heading(_PAIR_TABLES.get(split["name"]), "Separable pairs", split, entries)
    if len(classes) > MATRIX_CLASSES:
        ranked = [e for verdict in reversed(WORDS) for e in entries if e["verdict"] == verdict]
        ranked, note = _cut(ranked, most)
        lines = [
            [e["positive"], e["negative"], WORDS[e["verdict"]], seconds(e["seconds"])]
            for e in ranked
        ]
        return Table(
            heading, ["class", "class", "separable", "seconds"], lines, f"{tally(entries)}.{note}"
        )
    heads, rows = _matrix(classes, entries, lambda entry, _: WORDS[entry["verdict"]], mirror=True)
    for name, row in zip(classes, rows, strict=True):
        row.insert(1, f"{sizes[name]:,}")
    note = " Above the diagonal: sepgpu. Below: the paper." if "paper" in entries[0] else ""
    return Table(heading, ["class", "rows", *heads], rows, f"{tally(entries)}.{note}")


def _pair_times(split: Entry, classes: list[str], entries: list[Entry]) -> Table:
    def cell(entry: Entry, published: bool) -> str:
        return f"{entry['seconds']:.1f}" if published else seconds(entry["seconds"])

    heads, rows = _matrix(classes, entries, cell, mirror=False)
    note = "Work that a batch shares is amortised over its problems."
    if "paper" in entries[0]:
        note = f"Above the diagonal: sepgpu. Below: the paper, on {paper.HARDWARE}. {note}"
    return Timing(
        _heading(5, "Seconds for each pair", split, entries), ["class", *heads], rows, note
    )


def _zhong(entries: list[Entry]) -> Table:
    rows = [
        [
            f"{e['positive']} vs {e['negative']}",
            WORDS[e["verdict"]],
            seconds(e["seconds"]),
            *(f"{e['paper'][name]:.2f}" for name in ("seconds", "zhong_seconds")),
        ]
        for e in entries
    ]
    note = f"The paper ran on {paper.HARDWARE}. Zhong et al. ran on {paper.ZHONG_HARDWARE}."
    header = ["pair", "separable", "sepgpu", "paper", "Zhong"]
    return Timing("Table 4. Seconds for the pairs with digit 0, test", header, rows, note)


def _rest_verdicts(
    document: Document, split: Entry, entries: list[Entry], most: int | None
) -> Table:
    sizes, total = _sizes(document, split), sum(split["counts"])
    rows = [
        [e["positive"], f"{sizes[e['positive']]:,}", f"{total - sizes[e['positive']]:,}"]
        + [WORDS[source["verdict"]] for source in (e, e.get("paper")) if source]
        for e in entries
    ]
    header = ["class", "rows", "the rest", "separable", "paper"][: len(rows[0])]
    rows, note = _cut(rows, most)
    heading = _heading(
        _REST_TABLES.get(split["name"]), "One class against the rest", split, entries
    )
    return Table(heading, header, rows, f"{tally(entries)}.{note}")


def _rest_times(groups: list[tuple[Entry, list[Entry]]], most: int | None) -> Table:
    columns: dict[str, dict[str, str]] = {}
    for split, entries in groups:
        columns[split["name"] or "seconds"] = {
            e["positive"]: seconds(e["seconds"]) for e in entries
        }
        if "paper" in entries[0]:
            published = {e["positive"]: f"{e['paper']['seconds']:.1f}" for e in entries}
            columns[f"paper {split['name']}"] = published
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows, note = _cut([[n, *(c.get(n, "") for c in columns.values())] for n in names], most)
    hardware = f"The paper ran on {paper.HARDWARE}. " if "paper" in entries[0] else ""
    heading = _heading(9, "Seconds for one class against the rest", None, entries)
    return Timing(heading, ["class", *columns], rows, f"{hardware}Shared work is amortised.{note}")
