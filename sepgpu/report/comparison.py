"""Our time beside the paper's and the peers'. A problem that we left undecided is in none of it."""

from collections.abc import Iterator
from typing import NamedTuple

from sepgpu.bench import paper
from sepgpu.documents.table import seconds
from sepgpu.documents.words import plural, some
from sepgpu.engine.findings import Verdict
from sepgpu.report.schema import Document, Entry

PAPER = "the paper"
PAPER_TITLE = "On Linear Separability of the MNIST Handwritten Digits Dataset"
PAPER_ARXIV = "2603.12850"
_LIMITS = {"logistic": "It can only answer yes or undecided, never no."}


class Contender(NamedTuple):
    """A solver's time, and what a reader must know of it.

    `ratios` say how many times ours it is, and `agreement` how a peer's verdicts compare.
    """

    name: str
    seconds: float
    basis: str
    ratios: str = ""
    agreement: str = ""


def ours(document: Document) -> list[Contender]:
    """The whole run's times or, if it left problems undecided, the others' own."""
    decided = document.decided
    if not decided:
        return []
    if not document.complete:
        basis = f"on the {plural(len(decided), 'problem')} that it decided, summed over the workers"
        return [Contender("sepgpu", sum(entry.seconds for entry in decided), basis)]
    if not document.cold_seconds:
        return [Contender("sepgpu", document.seconds, "to solve and prove")]
    found = [Contender("sepgpu, cold", document.cold_seconds, "with imports, loading and proofs")]
    if document.warm_seconds:
        found.append(Contender("sepgpu, warm", document.warm_seconds, "solving and proving again"))
    return found


def published(document: Document) -> Contender | None:
    """The sum of the paper's times, on the problems that we decided."""
    times = [(entry, entry.paper.seconds) for entry in document.decided if entry.paper]
    if not times:
        return None
    total, shared = sum(time for _, time in times), [entry for entry, _ in times]
    basis = f"on {paper.HARDWARE}"
    if len(shared) < len(document.problems):
        basis = f"for {_in_common(shared)}, {basis}"
    return Contender(PAPER, total, basis, _ratios(total, document, shared))


def peers(document: Document) -> Iterator[Contender]:
    """Each peer that ran on a problem that we decided."""
    for name, total in document.peers.items():
        answers = [(e, e.peers[name]) for e in document.decided if e.peers and name in e.peers]
        if not answers:
            continue
        shared, basis = [entry for entry, _ in answers], "on the same cores"
        if document.complete:
            time, shared = total.seconds, document.problems
            basis += f", estimated from a random {plural(len(answers), 'problem')}" * total.sampled
        else:
            time = sum(answer.seconds for _, answer in answers)
            basis += f", summed over {_in_common(shared)}"
        agreement = _agreement(name, [(entry.verdict, answer.verdict) for entry, answer in answers])
        yield Contender(name, time, basis, _ratios(time, document, shared), agreement)


def contenders(document: Document) -> list[Contender]:
    """Ours first, then the paper's and the peers'."""
    return [*ours(document), *filter(None, [published(document)]), *peers(document)]


def _in_common(shared: list[Entry]) -> str:
    return f"{plural(len(shared), 'problem')} that sepgpu decided"


def _ratios(time: float, document: Document, shared: list[Entry]) -> str:
    """A wall time cannot be split, so a part of the run is compared by its problems' own times."""
    if len(shared) == len(document.problems):
        bases = {"cold time": document.cold_seconds, "warm time": document.warm_seconds}
    else:
        own = sum(entry.seconds for entry in shared)
        bases = {f"{seconds(own)} s on those": own}
    return some([f"{_times(time / own)} sepgpu's {name}" for name, own in bases.items() if own])


def _times(ratio: float) -> str:
    return f"{ratio:{',.0f' if ratio >= 99.95 else '.1f' if ratio >= 1 else '.2g'}}×"


def _agreement(name: str, verdicts: list[tuple[Verdict, Verdict]]) -> str:
    answered = [own is theirs for own, theirs in verdicts if theirs is not Verdict.UNDECIDED]
    sentences = [f"It agrees on {sum(answered):,} of {len(answered):,}."] * bool(answered)
    if left := len(verdicts) - len(answered):
        sentences.append(f"It left {left:,} undecided, and its time includes its attempts.")
    if name in _LIMITS:
        sentences.append(_LIMITS[name])
    return " ".join(sentences)
