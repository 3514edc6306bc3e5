"""What `bench` and `check` print."""

from sepgpu.engine.runtime.clock import Reason
from sepgpu.report import analyses, degrees, held_out, prose, suspects, terminal, verdicts
from sepgpu.report.schema import Document, Entry

MOST_LINES = 30  # of a table that lists problems
MOST_DETAILS = 12  # problems that get a paragraph


def show(document: Document) -> None:
    entries, bench = document.problems, document.command == "bench"
    terminal.say(prose.headline(document))
    terminal.say()
    if bench or len(entries) > 1:
        for table in verdicts.tables(document, MOST_LINES):
            terminal.table(table)
    worth = [entry for entry in entries if len(entries) == 1 or _interest(entry, bench)]
    worth.sort(key=lambda entry: -_interest(entry, bench))
    for entry in worth[:MOST_DETAILS]:
        terminal.say(prose.verdict(entry), "bold")
        for sentence in prose.details(entry, document):
            terminal.say(sentence)
        terminal.say()
        if not bench and (core := prose.core_table(entry, 10 if len(worth) == 1 else 5)):
            terminal.table(core)
    if len(worth) > MOST_DETAILS:
        terminal.say(f"--json and --report tell of {len(worth) - MOST_DETAILS:,} more problems.")
    if len(entries) > 1:
        stopped = [e for e in entries if e.two_sided and e.stopped_by is not Reason.INTERRUPTED]
        for sentence in prose.undecided(stopped):
            terminal.say(sentence, "bold")
    luck, caveat = degrees.luck(document), prose.caveat(document)
    if luck:
        terminal.say(luck, "bold")
    if bench:
        for sentence in prose.summary(document):
            terminal.say(sentence)
    elif caveat:
        terminal.say(caveat)
    estimates = [*held_out.tables(document, 10), *suspects.tables(document, 100)]
    if estimates and (luck or caveat):
        terminal.say()
    for table in estimates:
        terminal.table(table)


def _interest(entry: Entry, bench: bool) -> int:
    """How much there is to say of a problem: 0 where its cell in a table says it all."""
    if not entry.two_sided:
        return 4  # it has no cell
    if not entry.decided:
        return 0  # they are told together
    if entry.reason or entry.quasi or entry.only_by_rounding:
        return 3
    if entry.core and not bench:
        return 2
    return int(bool(entry.notes) or (not bench and analyses.any_in(entry)))
