"""What `bench` and `check` found, in sentences."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sepgpu.documents.table import Cell, Count, Label, Number, Table, seconds
from sepgpu.documents.words import capitalised, is_cut, plural, some
from sepgpu.engine.analyses.explanation import NOT_YET_SAFE
from sepgpu.engine.findings import RULINGS, Verdict
from sepgpu.report import analyses, comparison
from sepgpu.report.schema import Document, Entry, ListedRows, Twins
from sepgpu.report.verdicts import tally

# What a kind of problem asks, where its title may not say. A kind needs no line here.
QUESTIONS = {"softmax": "Can one linear layer give every row's own class the highest score?"}
MOST_NAMED = 3  # undecided problems in a sentence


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
    return f"{lead}. As {'a whole' if entry.quasi else 'stored'}: {proved}" if lead else proved


def details(entry: Entry, document: Document) -> Iterator[str]:
    """All that there is to say of one problem, beyond its verdict and its core."""
    if question := QUESTIONS.get(entry.kind):
        yes = " Only by rounding." if entry.only_by_rounding else " Yes."
        answer = {Verdict.SEPARABLE: yes, Verdict.NOT_SEPARABLE: " No."}
        yield question + answer.get(entry.verdict, "")
    sentences = [f"Classes: {some(entry.classes)}."] if entry.classes else []
    classes = [] if document.data.tags else document.data.classes  # a tag is an outcome by itself
    sentences += analyses.sentences(entry, classes)
    yield from sentences
    if any(map(is_cut, sentences)):
        yield "--json saves these lists in full."
    if entry.twins and entry.twins.count:
        yield _twins(entry.twins)
    yield from entry.notes
    if entry.reason and entry.decided:
        yield f"{capitalised(entry.reason)}."


def _twins(twins: Twins) -> str:
    groups = [_labelled_rows(group) for group in twins.groups[:5]]
    if (left := twins.count - len(groups)) > 0:
        groups.append(f"and {plural(left, 'more group')}")
    sentence = f"Identical rows carry different labels: {'; '.join(groups)}."
    if left <= 0 and not is_cut(sentence):
        return sentence
    if twins.count == len(twins.groups) and all(g.size == len(g.rows) for g in twins.groups):
        return f"{sentence} --json lists them all."
    return f"{sentence} --json lists more; sort the data by its columns to see them all."


def _labelled_rows(listed: ListedRows, most: int = 4) -> str:
    rows = [str(row) for row in listed.rows]
    if listed.names:
        rows = [f'{row} "{name}"' for row, name in zip(rows, listed.names, strict=True)]
    shown = [f"{row} ({label})" for row, label in zip(rows, listed.labels, strict=True)][:most]
    left = listed.size - len(shown)
    return some([*shown, f"{left:,} more"] if left > 0 else shown)


def numbering(split: str | None) -> str:
    """What a row's number counts."""
    return f"Rows count from 0 in the {split} split." if split else "Data rows count from 0."


def core_table(entry: Entry, most: int = 10) -> Table | None:
    """The heaviest rows of a no's core."""
    if (core := entry.core) is None:
        return None
    columns: dict[str, list[Cell]] = {"row": [Count(row, "d") for row in core.rows]}
    for head, texts in (("name", core.names), ("label", core.labels), ("rival", core.rivals)):
        if texts is not None:
            columns[head] = [Label(text) for text in texts]
    columns["weight"] = [Number(weight, ".3g") for weight in core.weights]
    rows = list(zip(*columns.values(), strict=True))[:most]
    if entry.two_sided:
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
    first = f" The heaviest {len(rows)} are shown; --certificates saves them all."
    note = f"{why}{first * (len(rows) < core.size)} {numbering(entry.split)}"
    return Table("Conflicting rows, heaviest first", list(columns), rows, note)


def caveat(document: Document) -> str:
    """The warning for a no that is not explained, or nothing."""
    unexplained = any(entry.core and not entry.separation for entry in document.problems)
    return NOT_YET_SAFE if unexplained else ""


def undecided(entries: list[Entry]) -> Iterator[str]:
    """A sentence for each reason that left some of these problems undecided."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        if not entry.decided:
            by_reason[outcome(entry)].append(entry.heading)
    for reason, headings in by_reason.items():
        if len(headings) <= MOST_NAMED:
            yield f"{some(headings)}: {reason}"
        else:
            yield f"{len(headings):,} problems are {reason} A ? marks each one."


def plane(entry: Entry) -> str:
    """Which of the many separating hyperplanes a yes's evidence shows."""
    if getattr(entry, "max_margin", None) is None:
        return (
            "This is the hyperplane that the search happened to find, and the one in the proof. "
            "It need not be the widest, so these distances are not the margin, which may be much "
            "larger. --max-margin finds the widest."
        )
    if entry.reason:
        return "This is the widest hyperplane found before the search for it was stopped."
    return "This is the widest hyperplane: its distance from the nearest rows is the margin."


def differences(document: Document) -> list[Entry]:
    """The decided problems whose verdict is not the paper's."""
    return [e for e in document.problems if e.paper and e.decided and e.paper.verdict != e.verdict]


def summary(document: Document) -> Iterator[str]:
    """Agreement, totals and the machine."""
    yield from agreement(document)
    yield from timing(document)
    yield from _rivals(document)
    phases = [f"{name} {seconds(spent)}" for name, spent in document.phases.items() if spent]
    yield f"Seconds by phase, summed over the workers: {', '.join(phases) or 'none'}."
    yield document.hardware


def agreement(document: Document) -> Iterator[str]:
    entries = document.problems
    yield f"{plural(len(entries), 'problem')}: {tally(entries)}. {_standing(document)}"
    yield from clarabel_agreement(document)
    yield from _paper_agreement(document)


def _standing(document: Document) -> str:
    if document.complete:
        return "Every verdict is proved exactly."
    if not document.decided:
        return "Nothing is proved."
    return f"Only the {len(document.decided):,} decided are proved."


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
    if not (agreed := as_in_paper(document)):
        return
    yield f"The paper agrees on {sum(agreed)} of {len(agreed)}."
    if different := differences(document):
        named = some([entry.heading for entry in different])
        yield f"DIFFERENT FROM THE PAPER: {named}.{' The tables show them all.' * is_cut(named)}"


def as_in_paper(document: Document) -> list[bool]:
    """For each decided problem that the paper has, whether the verdicts are the same."""
    return [entry.paper.verdict is entry.verdict for entry in document.decided if entry.paper]


def timing(document: Document) -> Iterator[str]:
    """How long the run took."""
    solving = f"{seconds(document.seconds)} s"
    cold, warm = document.cold_seconds, document.warm_seconds
    if not document.complete:
        yield (
            f"The run stopped after {solving} of solving. Undecided problems have no time, and "
            "are left out of every comparison."
        )
    elif cold:
        again = f"Warm: {seconds(warm)} s." if warm else "--warm times a second run."
        yield (
            f"Cold: {seconds(cold)} s with imports and loading, of which {solving} solving. {again}"
        )
    else:
        yield f"Solved in {solving}."
    yield from uncompared(document)


def uncompared(document: Document) -> Iterator[str]:
    """Where times are not of like work: ours do more, or a peer ran on no problem we decided."""
    rivals = document.peers or any(entry.paper for entry in document.problems)
    if rivals and any(map(_is_measured, document.problems)):
        yield (
            "Our times include the searches for rows to remove and for margins, which the others' "
            "do not: leave out --removal to compare them."
        )
    compared = {peer.name for peer in comparison.peers(document)}
    for name in document.peers:
        if name not in compared:
            yield f"Peer {name} is not compared: it ran on no problem that sepgpu decided."


def _is_measured(entry: Any) -> bool:
    return bool(entry.removal or entry.max_margin)


def _rivals(document: Document) -> Iterator[str]:
    if published := comparison.published(document):
        cited = f'The paper, "{comparison.PAPER_TITLE}" (arXiv {comparison.PAPER_ARXIV})'
        yield f"{cited}: {_compared(published)}"
    for peer in comparison.peers(document):
        yield f"Peer {peer.name}: {_compared(peer)} {peer.agreement}"


def _compared(rival: comparison.Contender) -> str:
    ratios = f"; {rival.ratios}" if rival.ratios else ""
    return f"{seconds(rival.seconds)} s {rival.basis}{ratios}."
