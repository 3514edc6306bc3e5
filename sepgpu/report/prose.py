"""What `bench` and `check` found, in sentences, from their JSON document alone."""

from collections.abc import Iterator, Sequence
from typing import Any

from sepgpu.bench import paper
from sepgpu.engine.separability.referee import RULINGS
from sepgpu.report.envelope import Document
from sepgpu.report.table import Table
from sepgpu.report.verdicts import Entry, seconds, tally, title
from sepgpu.report.words import hardware, plural

NOT_YET_SAFE = (
    "Not separable does not mean that logistic regression is safe: some rows may still be "
    "separated, which makes a coefficient infinite. --explain, given time, finds out."
)


def some(items: Sequence[Any], most: int = 15) -> str:
    shown = [str(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def headline(document: Document) -> str:
    data = document["data"]
    shape = f"{plural(data['rows'], 'row')}, {plural(data['columns'], 'column')}"
    return f"{data['name']}: {shape}, {len(data['classes']):,} classes."


def verdict(entry: Entry) -> str:
    if entry["verdict"] == "undecided":
        return f"{title(entry)}: undecided, because {entry['reason']}."
    ruling = f" Clarabel: {entry['referee']}." if entry["referee"] else ""
    return f"{title(entry)}: {entry['verdict'].replace('_', ' ')}, proved exactly.{ruling}"


def details(entry: Entry) -> Iterator[str]:
    """All that there is to say of one problem, beyond its verdict and its core."""
    if "separation" in entry:
        yield _separation(entry)
    if margin := entry.get("max_margin"):
        yield (
            f"The widest margin is between {margin['lower']!r} and {margin['upper']!r}, in the "
            f"columns' own units. Support rows: {some(margin['support_rows'])}."
        )
    if count := entry.get("twins", {}).get("count"):
        groups = [
            some([f"{r} ({label})" for r, label in zip(g["rows"], g["labels"], strict=True)], 4)
            for g in entry["twins"]["groups"][:5]
        ]
        more = f"; and {plural(count - len(groups), 'more group')}" if count > len(groups) else ""
        yield f"Identical rows carry different labels: {'; '.join(groups)}{more}."
    yield from entry.get("notes", ())
    if "reason" in entry and entry["verdict"] != "undecided":
        yield f"{entry['reason'][0].upper()}{entry['reason'][1:]}."


def _separation(entry: Entry) -> str:
    if entry["separation"] == "overlap":
        return (
            "Overlap: no hyperplane separates any row without putting another on the wrong side, "
            "so a logistic regression has finite maximum-likelihood estimates."
        )
    columns, rows = entry["separating_columns"], entry["separated_rows"]
    complete = entry["separation"] == "complete"
    count = ("all " if complete else "") + plural(len(rows), "row")
    if len(columns) == 1:
        cause = f"{columns[0]} separates {count}; its logistic coefficient is infinite."
    else:
        who = (
            some(columns, 8)
            if len(columns) <= 8
            else f"{len(columns):,} columns ({some(columns, 8)})"
        )
        cause = f"{who} together separate {count}; their logistic coefficients are infinite."
    if complete:
        return f"Complete separation: {cause}"
    return f"Quasi-complete separation: {cause} Separated rows: {some(rows)}."


def core_table(entry: Entry, most: int = 10) -> Table:
    core = entry["core"]
    columns = zip(core["rows"][:most], core["labels"], core["weights"], strict=False)
    rows = [[str(row), label, f"{weight:.3g}"] for row, label, weight in columns]
    first = f" The heaviest {len(rows)} are shown." if len(rows) < core["size"] else ""
    note = (
        f"These {core['size']:,} rows cannot be separated even on their own: so weighted, both "
        f"classes have the same mean.{first} Data rows count from 0."
    )
    return Table("Conflicting rows, heaviest first", ["row", "label", "weight"], rows, note)


def differences(document: Document) -> list[Entry]:
    """The decided problems whose verdict is not the paper's."""
    decided = (e for e in document["problems"] if e["verdict"] != "undecided")
    return [e for e in decided if e.get("paper", e)["verdict"] != e["verdict"]]


def summary(document: Document) -> Iterator[str]:
    """Agreement, totals and the machine."""
    yield from agreement(document)
    yield from timing(document)
    phases = [f"{name} {seconds(spent)}" for name, spent in document["phases"].items() if spent]
    yield f"Seconds by phase, summed over the workers: {', '.join(phases) or 'none'}."
    yield hardware(document)


def agreement(document: Document) -> Iterator[str]:
    entries = document["problems"]
    yield f"{plural(len(entries), 'problem')}: {tally(entries)}. Every verdict is proved exactly."
    if ruled := [e for e in entries if e["referee"]]:
        agreed = sum(RULINGS.get(e["referee"]) == e["verdict"] for e in ruled)
        rest = "" if agreed == len(ruled) else " Elsewhere the proof decides."
        yield f"Clarabel ({document['referee']} LPs) agrees on {agreed:,} of {len(ruled):,}.{rest}"
    if "paper" in entries[0]:
        agreed = sum(e["paper"]["verdict"] == e["verdict"] for e in entries)
        decided = sum(e["verdict"] != "undecided" for e in entries)
        total = sum(e["paper"]["seconds"] for e in entries)
        yield (
            f"The paper agrees on {agreed} of {decided}. Its times add up to {total:,.1f} s, "
            f"on {paper.HARDWARE}."
        )
        if different := differences(document):
            yield f"DIFFERENT FROM THE PAPER: {some([title(e) for e in different])}."


def timing(document: Document) -> Iterator[str]:
    solving = f"{seconds(document['seconds'])} s"
    if cold := document.get("cold_seconds"):
        warm = document.get("warm_seconds")
        yield (
            f"Cold: {seconds(cold)} s with imports and loading, of which {solving} solving. "
            + (f"Warm: {seconds(warm)} s." if warm else "--warm times a second run.")
        )
    else:
        yield f"Solved in {solving}."
    for name, peer in document.get("peers", {}).items():
        ran = [e for e in document["problems"] if name in e.get("peers", {})]
        agreed = sum(e["peers"][name]["verdict"] == e["verdict"] for e in ran)
        basis = f", estimated from a random {len(ran)} problems" if peer["sampled"] else ""
        ours = {"cold": cold, "warm": document.get("warm_seconds")}
        ratios = [
            f"{peer['seconds'] / t:.1f}× sepgpu's {kind} time" for kind, t in ours.items() if t
        ]
        yield (
            f"Peer {name}: {seconds(peer['seconds'])} s on the same cores{basis}; {some(ratios)}. "
            f"It agrees on {agreed} of {len(ran)}."
        )
