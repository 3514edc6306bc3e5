"""What the page's class-by-class explorer is given."""

from collections.abc import Iterator, Mapping
from heapq import nlargest
from typing import Any

from msgspec import Struct, to_builtins

from sepgpu.documents.envelope import Split
from sepgpu.documents.thumbnails import Thumbnails
from sepgpu.documents.words import capitalised, plain
from sepgpu.engine.findings import Verdict
from sepgpu.report import prose, verdicts
from sepgpu.report.schema import MOST_DETAILED, PAIR, REST, Document, Entry

_THE_REST = -1  # in place of the second class's position


class Explorer(Struct):
    """One split's problems on `classes`, which may be tags. `labels` are all the data's classes.

    `pairs` has an outcome's letter for each pair i < j, row by row, and `rest` one for each class;
    a space is a problem that was not posed. `details` is keyed by "i,j" or "i,-1". `noun`, which
    is class or tag, and `split` tell a page's explorers apart in its URL.
    """

    noun: str
    split: str | None
    labels: list[str]
    classes: list[str]
    sizes: list[int | None]
    rest_sizes: list[int | None]
    columns: int
    pairs: str
    rest: str
    details: dict[str, dict[str, Any]]
    pictures: list[Thumbnails]


def explorers(document: Document, split: Split) -> Iterator[Explorer]:
    """One for the split's classes and one for its tags, where problems are posed on them."""
    tag_sizes = document.tag_sizes(split)
    rest = document.select(split, REST)
    on_tags = [entry for entry in rest if entry.positive in tag_sizes]
    on_classes = document.select(split, PAIR)
    on_classes += [entry for entry in rest if entry.positive not in tag_sizes]
    if on_classes:
        sizes = document.class_sizes(split)
        used = {name: sizes[name] for name in document.classes_in(on_classes)}
        yield _explorer(document, split, "class", on_classes, used)
    if on_tags:
        posed = {entry.positive for entry in on_tags}
        used_tags = {name: size for name, size in tag_sizes.items() if name in posed}
        yield _explorer(document, split, "tag", on_tags, used_tags)


def _explorer(
    document: Document,
    split: Split,
    noun: str,
    entries: list[Entry],
    sizes: Mapping[str, int | None],
) -> Explorer:
    positions: dict[str | None, int] = {name: k for k, name in enumerate(sizes)}
    n = len(sizes)

    def place(entry: Entry) -> tuple[int, int]:
        if entry.kind == REST:
            return positions[entry.positive], _THE_REST
        i, j = positions[entry.positive], positions[entry.negative]
        return (i, j) if i < j else (j, i)

    kinds = {entry.kind for entry in entries}
    pairs = [" "] * (n * (n - 1) // 2 if PAIR in kinds else 0)
    rest = [" "] * (n if REST in kinds else 0)
    for entry in entries:
        i, j = place(entry)
        if j == _THE_REST:
            rest[i] = verdicts.letter(entry)
        else:
            pairs[i * (2 * n - i - 3) // 2 + j - 1] = verdicts.letter(entry)
    details = {
        "{},{}".format(*place(entry)): _details(entry, document, positions[entry.positive])
        for entry in nlargest(MOST_DETAILED, entries, key=_priority)
    }
    return Explorer(
        noun=noun,
        split=split.name and plain(split.name),
        labels=[plain(label) for label in document.data.classes],
        classes=[plain(name) for name in sizes],
        sizes=list(sizes.values()),
        rest_sizes=list(map(document.rest_sizes(split).get, sizes)),
        columns=document.data.columns,
        pairs="".join(pairs),
        rest="".join(rest),
        details=details,
        pictures=document.pictures or [],
    )


def _priority(entry: Entry) -> tuple[bool, bool]:
    return entry.evidence is not None, entry.verdict is not Verdict.SEPARABLE


def _details(entry: Entry, document: Document, positive: int) -> dict[str, Any]:
    """The script's object for one problem: its sentences, and the fields of its evidence."""
    sentences = [capitalised(prose.outcome(entry)), *prose.details(entry, document)]
    found: dict[str, Any] = {"positive": positive, "says": [plain(text) for text in sentences]}
    if entry.constant:
        found["constant"] = True
    if entry.evidence:
        found |= to_builtins(entry.evidence)
    if entry.evidence and entry.evidence.distances:
        found["plane"] = prose.plane(entry)
    if not (entry.evidence and entry.evidence.sides) and (table := prose.core_table(entry, 5)):
        found["table"] = [table.heading, table.header, table.texts, table.note]
    return found
