"""What `bench` and `check` found, in sentences."""

from collections.abc import Iterator

from sepgpu.bench import paper
from sepgpu.documents.table import Cell, Count, Label, Number, Table, seconds
from sepgpu.documents.words import capitalised, plural, some
from sepgpu.engine.analyses.explanation import NOT_YET_SAFE
from sepgpu.engine.findings import RULINGS, Verdict
from sepgpu.report import analyses
from sepgpu.report.schema import Document, Entry, ListedCore, ListedRows, Twins
from sepgpu.report.verdicts import tally

# What a kind of problem asks, where its title may not say. A kind needs no line here.
QUESTIONS = {"softmax": "Can one linear layer give every row's own class the highest score?"}


def headline(document: Document) -> str:
    data = document.data
    labels = plural(len(data.tags), "tag") if data.tags else plural(len(data.classes), "class")
    return f"{data.name}: {plural(data.rows, 'row')}, {plural(data.columns, 'column')}, {labels}."


def verdict(entry: Entry) -> str:
    return f"{entry.heading}: {outcome(entry)}"


def outcome(entry: Entry) -> str:
    """The verdict and its standing, without the problem's name."""
    if not entry.decided:
        return f"undecided, because {entry.reason}." if entry.reason else "undecided."
    ruling = f" Clarabel: {entry.referee}." if entry.referee else ""
    proved = f"{entry.verdict.words}, proved exactly.{ruling}"
    lead = analyses.lead(entry)
    return f"{lead}. As a whole: {proved}" if lead else proved


def details(entry: Entry, document: Document) -> Iterator[str]:
    """All that there is to say of one problem, beyond its verdict and its core."""
    if question := QUESTIONS.get(entry.kind):
        answer = {Verdict.SEPARABLE: " Yes.", Verdict.NOT_SEPARABLE: " No."}
        yield question + answer.get(entry.verdict, "")
    if entry.classes:
        yield f"Classes: {some(entry.classes)}."
    yield from analyses.sentences(entry, document.data.classes)
    if entry.twins and entry.twins.count:
        yield _twins(entry.twins)
    yield from entry.notes
    if entry.reason and entry.decided:
        yield f"{capitalised(entry.reason)}."


def _twins(twins: Twins) -> str:
    groups = [some(_labelled_rows(group), 4) for group in twins.groups[:5]]
    left = twins.count - len(groups)
    more = f"; and {plural(left, 'more group')}" if left > 0 else ""
    return f"Identical rows carry different labels: {'; '.join(groups)}{more}."


def _labelled_rows(listed: ListedRows) -> list[str]:
    rows = [str(row) for row in listed.rows]
    if listed.names:
        rows = [f'{row} "{name}"' for row, name in zip(rows, listed.names, strict=True)]
    return [f"{row} ({label})" for row, label in zip(rows, listed.labels, strict=True)]


def core_table(core: ListedCore, two_sided: bool, most: int = 10) -> Table:
    columns: dict[str, list[Cell]] = {"row": [Count(row, "d") for row in core.rows]}
    for head, texts in (("name", core.names), ("label", core.labels), ("rival", core.rivals)):
        if texts is not None:
            columns[head] = [Label(text) for text in texts]
    columns["weight"] = [Number(weight, ".3g") for weight in core.weights]
    rows = list(zip(*columns.values(), strict=True))[:most]
    if two_sided:
        why = (
            f"These {core.size:,} rows cannot be separated even on their own: so weighted, both "
            "classes have the same mean."
        )
    elif core.rivals is not None:
        why = (
            f"Each line asks that a row's own class outscore a rival. These {core.size:,} cannot "
            "all hold, even on their own: so weighted, their leads add up to 0 in any linear layer."
        )
    else:
        why = f"These {core.size:,} rows cannot be separated even on their own."
    first = f" The heaviest {len(rows)} are shown." if len(rows) < core.size else ""
    note = f"{why}{first} Data rows count from 0."
    return Table("Conflicting rows, heaviest first", list(columns), rows, note)


def caveat(document: Document) -> str:
    """The warning for a no that is not explained, or nothing."""
    unexplained = any(entry.core and not entry.separation for entry in document.problems)
    return NOT_YET_SAFE if unexplained else ""


def differences(document: Document) -> list[Entry]:
    """The decided problems whose verdict is not the paper's."""
    return [e for e in document.problems if e.paper and e.decided and e.paper.verdict != e.verdict]


def summary(document: Document) -> Iterator[str]:
    """Agreement, totals and the machine."""
    yield from agreement(document)
    yield from timing(document)
    phases = [f"{name} {seconds(spent)}" for name, spent in document.phases.items() if spent]
    yield f"Seconds by phase, summed over the workers: {', '.join(phases) or 'none'}."
    yield document.hardware


def agreement(document: Document) -> Iterator[str]:
    entries = document.problems
    yield f"{plural(len(entries), 'problem')}: {tally(entries)}. Every verdict is proved exactly."
    yield from clarabel_agreement(document)
    yield from _paper_agreement(document)


def clarabel_agreement(document: Document) -> Iterator[str]:
    """What the referee made of the problems that it was asked about, if any."""
    ruled = [entry for entry in document.problems if entry.referee]
    if not ruled:
        return
    agreed = sum(RULINGS.get(entry.referee or "") is entry.verdict for entry in ruled)
    rest = "" if agreed == len(ruled) else " Elsewhere the proof decides."
    if document.referee == "full":
        yield "Clarabel ruled on each problem's whole LP."
    elif any(entry.stage for entry in ruled):  # results without stages had other reduced LPs
        yield (
            "Clarabel ruled on reduced LPs, made from the data's rows: for a yes, with w confined "
            "to the direction that the search proposed; for a no, on weighted sums of the rows "
            "that it proposed."
        )
    yield f"Clarabel ({document.referee} LPs) agrees on {agreed:,} of {len(ruled):,}.{rest}"


def _paper_agreement(document: Document) -> Iterator[str]:
    compared = [(entry, entry.paper) for entry in document.problems if entry.paper]
    if not compared:
        return
    agreed = sum(ours.verdict is theirs.verdict for ours, theirs in compared)
    decided = sum(ours.decided for ours, _ in compared)
    total = sum(theirs.seconds for _, theirs in compared)
    yield (
        f"The paper agrees on {agreed} of {decided}. Its times add up to {total:,.1f} s, "
        f"on {paper.HARDWARE}."
    )
    if different := differences(document):
        yield f"DIFFERENT FROM THE PAPER: {some([entry.heading for entry in different])}."


def timing(document: Document) -> Iterator[str]:
    solving = f"{seconds(document.seconds)} s"
    cold, warm = document.cold_seconds, document.warm_seconds
    if cold:
        again = f"Warm: {seconds(warm)} s." if warm else "--warm times a second run."
        yield (
            f"Cold: {seconds(cold)} s with imports and loading, of which {solving} solving. {again}"
        )
    else:
        yield f"Solved in {solving}."
    for name, peer in document.peers.items():
        agrees = [
            entry.peers[name].verdict is entry.verdict
            for entry in document.problems
            if entry.peers and name in entry.peers
        ]
        basis = f", estimated from a random {len(agrees)} problems" if peer.sampled else ""
        ratios = [
            f"{peer.seconds / ours:.1f}× sepgpu's {start} time"
            for start, ours in (("cold", cold), ("warm", warm))
            if ours
        ]
        yield (
            f"Peer {name}: {seconds(peer.seconds)} s on the same cores{basis}; {some(ratios)}. "
            f"It agrees on {sum(agrees)} of {len(agrees)}."
        )
