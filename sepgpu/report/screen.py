"""What `bench` and `check` print."""

from sepgpu.engine.separability.clock import INTERRUPTED
from sepgpu.report import prose, terminal, verdicts
from sepgpu.report.envelope import Document
from sepgpu.report.verdicts import Entry

MOST_LINES = 30  # of a table that lists problems
MOST_DETAILS = 12  # problems that get a paragraph


def show(document: Document) -> None:
    entries, bench = document["problems"], document["command"] == "bench"
    terminal.say(prose.headline(document))
    terminal.say()
    if bench or len(entries) > 1:
        for table in verdicts.tables(document, MOST_LINES):
            terminal.table(*table)
    worth = [e for e in entries if len(entries) == 1 or _interest(e, bench)]
    worth.sort(key=lambda entry: -_interest(entry, bench))
    for entry in worth[:MOST_DETAILS]:
        terminal.say(prose.verdict(entry), "bold")
        for sentence in prose.details(entry):
            terminal.say(sentence)
        terminal.say()
        if "core" in entry and not bench:
            terminal.table(*prose.core_table(entry, 10 if len(worth) == 1 else 5))
    if len(worth) > MOST_DETAILS:
        terminal.say(f"--json and --report tell of {len(worth) - MOST_DETAILS:,} more problems.")
    if bench:
        for sentence in prose.summary(document):
            terminal.say(sentence)
    elif any("core" in entry and "separation" not in entry for entry in entries):
        terminal.say(prose.NOT_YET_SAFE)


def _interest(entry: Entry, bench: bool) -> int:
    """How much there is to say of a problem: 0 for a plain yes."""
    if "reason" in entry:
        return 0 if entry["reason"] == INTERRUPTED else 3
    if "core" in entry and not bench:
        return 2
    return int(bool(entry.keys() & {"notes", "separation", "max_margin"}))
