"""The tables of `bench` and `check`."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

from sepgpu.bench import paper
from sepgpu.documents.envelope import Split
from sepgpu.documents.table import Cell, Count, Empty, Label, Number, Table, Text, seconds
from sepgpu.engine.findings import Verdict
from sepgpu.report import degrees
from sepgpu.report.schema import PAIR, REST, Document, Entry

MATRIX_CLASSES = 12  # the most that fit in 80 columns
SHORT_LABEL = 4  # a longer label is a number in a matrix's header
_ANSWERS = {Verdict.SEPARABLE: "yes", Verdict.NOT_SEPARABLE: "no", Verdict.UNDECIDED: "?"}
_PAIR_TABLES: dict[str | None, int] = {"train": 1, "combined": 2, "test": 3}
_REST_TABLES: dict[str | None, int] = {"train": 6, "combined": 7, "test": 8}
_URGENCY = "qnrus"  # the order of outcomes in a list

SplitEntries = tuple[Split, list[Entry]]
Line = TypeVar("Line")


class VerdictCell(Cell, frozen=True):
    """Yes, no or ?. A reader also sees a star if the problem is `quasi`-separated.

    A yes that is only by rounding says so, in the datum too.
    """

    verdict: Verdict
    quasi: bool = False
    only_by_rounding: bool = False

    def __str__(self) -> str:
        return self.datum + "*" * self.quasi

    @property
    def datum(self) -> str:
        return "rounding" if self.only_by_rounding else _ANSWERS[self.verdict]


def letter(outcome: Entry | VerdictCell) -> str:
    """How the page knows an outcome: s, n, u, q for quasi-separated, or r for only by rounding."""
    if outcome.only_by_rounding:
        return "r"
    return "q" if outcome.quasi else outcome.verdict[0]


def tables(document: Document, most_rows: int | None = None) -> Iterator[Table]:
    """Pairs and one-vs-rest: verdicts and, for `bench`, times, numbered as in the paper."""
    bench = document.command == "bench"
    pairs, rest = _groups(document, PAIR), _groups(document, REST)
    for split, entries in pairs:
        classes = document.classes_in(entries)
        if len(classes) <= MATRIX_CLASSES:
            yield _pair_matrix(document, split, classes, entries)
        else:
            yield _pair_list(split, entries, most_rows)
    for _, entries in pairs:
        if (zhong := _zhong(entries)).rows:
            yield zhong
    for split, entries in pairs if bench else ():
        classes = document.classes_in(entries)
        if len(classes) <= MATRIX_CLASSES:
            yield _pair_times(split, classes, entries)
    for split, entries in rest:
        yield _rest_verdicts(document, split, entries, most_rows)
    if rest and bench:
        yield _rest_times(rest, most_rows)
    yield from degrees.rankings(document, most_rows)


def other_problems(entries: list[Entry]) -> Table:
    """A line for each problem that is neither a pair nor one-vs-rest."""
    rows = [[Label(e.heading), Text(e.kind), _verdict(e), _time(e)] for e in entries]
    header = ["problem", "kind", "separable", "seconds"]
    return Table("Whole models", header, rows, _key(entries))


def tally(entries: list[Entry]) -> str:
    counts = Counter(entry.verdict for entry in entries)
    words = {verdict: verdict.words for verdict in Verdict}
    if rounded := sum(bool(entry.only_by_rounding) for entry in entries):
        words[Verdict.SEPARABLE] += f" ({rounded:,} of them only by rounding)"
    return ", ".join(f"{counts[v]:,} {words[v]}" for v in Verdict if counts[v])


def _key(entries: list[Entry]) -> str:
    """The tally, how many are constant, and what a star means."""
    quasi = sum(entry.quasi for entry in entries)
    stars = f" *: quasi-separated ({quasi:,}), so some of the rows are separated." * bool(quasi)
    constant = sum(entry.constant for entry in entries)
    trivial = f" Constant, and so separated by the intercept alone: {constant:,}." * bool(constant)
    return f"{tally(entries)}.{trivial}{stars}"


def _verdict(entry: Entry) -> Cell:
    return VerdictCell(entry.verdict, entry.quasi, bool(entry.only_by_rounding))


def _time(entry: Entry) -> Cell:
    return seconds(entry.seconds) if entry.decided else Empty("?")


def _untimed(entries: list[Entry]) -> str:
    if all(entry.decided for entry in entries):
        return ""
    return " ?: undecided, so it has no time to show or to compare."


def _groups(document: Document, kind: str) -> list[SplitEntries]:
    """The splits that have problems of this kind, in the paper's order."""
    splits = sorted(document.data.splits, key=lambda split: _PAIR_TABLES.get(split.name, 0))
    groups = [(split, document.select(split, kind)) for split in splits]
    return [(split, entries) for split, entries in groups if entries]


def _title(text: str, split: Split) -> str:
    return f"{text}, {split.name}" if split.name else text


def _in_paper(entries: list[Entry]) -> bool:
    return entries[0].paper is not None


def _cut(lines: list[Line], most: int | None) -> tuple[list[Line], str]:
    """The first lines, and a note if there are more."""
    if most is None or len(lines) <= most:
        return lines, ""
    return lines[:most], f" The first {most} of {len(lines):,} lines; --json saves them all."


def _matrix(
    classes: list[str],
    entries: list[Entry],
    above: Callable[[Entry], Cell],
    below: Callable[[Entry], Cell],
) -> tuple[list[str], list[list[Cell]]]:
    """Column heads, and rows led by their class, with a pair on each side of the diagonal."""
    heads = names = classes
    if any(len(name) > SHORT_LABEL for name in classes):
        heads = [f"#{k + 1}" for k in range(len(classes))]
        names = [f"{head} {name}" for head, name in zip(heads, classes, strict=True)]
    grid: list[list[Cell]] = [[Empty()] * len(classes) for _ in classes]
    for entry in entries:
        i, j = sorted(map(classes.index, entry.side_names))
        grid[i][j] = above(entry)
        grid[j][i] = below(entry)
    for k, row in enumerate(grid):
        row[k] = Empty("-")
    return heads, [[Label(name), *row] for name, row in zip(names, grid, strict=True)]


def _pair_matrix(
    document: Document, split: Split, classes: list[str], entries: list[Entry]
) -> Table:
    heads, rows = _matrix(
        classes,
        entries,
        above=_verdict,
        below=lambda entry: VerdictCell(entry.paper.verdict) if entry.paper else _verdict(entry),
    )
    sizes = document.class_sizes(split)
    for name, row in zip(classes, rows, strict=True):
        row.insert(1, Count(sizes[name]))
    note, number = _key(entries), None
    if _in_paper(entries):
        note += " Above the diagonal: sepgpu. Below: the paper."
        number = _PAIR_TABLES.get(split.name)
    return Table(_title("Separable pairs", split), ["class", "rows", *heads], rows, note, number)


def _pair_list(split: Split, entries: list[Entry], most: int | None) -> Table:
    ranked, note = _cut(sorted(entries, key=lambda entry: _URGENCY.index(letter(entry))), most)
    rows = [[*map(Label, entry.side_names), _verdict(entry), _time(entry)] for entry in ranked]
    title = _title("Pairs, the separable ones last", split)
    header = ["class", "class", "separable", "seconds"]
    return Table(title, header, rows, _key(entries) + note, listing=True)


def _published_time(entry: Entry) -> Cell:
    return Number(entry.paper.seconds, ".1f") if entry.paper and entry.decided else Empty()


def _pair_times(split: Split, classes: list[str], entries: list[Entry]) -> Table:
    heads, rows = _matrix(classes, entries, above=_time, below=_published_time)
    note, number = "Work that a batch shares is amortised over its problems.", None
    if _in_paper(entries):
        note = f"Above the diagonal: sepgpu. Below: the paper, on {paper.HARDWARE}. {note}"
        number = 5
    title = _title("Seconds for each pair", split)
    return Table(title, ["class", *heads], rows, note + _untimed(entries), number, timing=True)


def _zhong(entries: list[Entry]) -> Table:
    rows = [
        [
            Label(" vs ".join(entry.side_names)),
            _verdict(entry),
            _time(entry),
            Number(entry.paper.seconds, ".2f"),
            Number(entry.paper.zhong_seconds, ".2f"),
        ]
        for entry in entries
        if entry.decided and entry.paper and entry.paper.zhong_seconds is not None
    ]
    note = f"The paper ran on {paper.HARDWARE}. Zhong et al. ran on {paper.ZHONG_HARDWARE}."
    header = ["pair", "separable", "sepgpu", "paper", "Zhong"]
    return Table("Seconds for the pairs with digit 0, test", header, rows, note, 4, timing=True)


def _rest_verdicts(
    document: Document, split: Split, entries: list[Entry], most: int | None
) -> Table:
    sizes = document.class_sizes(split) | document.tag_sizes(split)
    others, in_paper = document.rest_sizes(split), _in_paper(entries)

    def line(entry: Entry) -> list[Cell]:
        name, _ = entry.side_names
        counts = [Empty() if n is None else Count(n) for n in (sizes[name], others[name])]
        cells: list[Cell] = [Label(name), *counts, _verdict(entry)]
        if in_paper:
            cells.append(VerdictCell(entry.paper.verdict) if entry.paper else Empty())
        return cells

    shown, note = _cut(entries, most)
    noun = "tag" if entries[0].positive in document.data.tags else "class"
    return Table(
        _title(f"One {noun} against the rest", split),
        [noun, "rows", "the rest", "separable", *["paper"] * in_paper],
        [line(entry) for entry in shown],
        _key(entries) + note,
        _REST_TABLES.get(split.name) if in_paper else None,
    )


def _rest_times(groups: list[SplitEntries], most: int | None) -> Table:
    columns: dict[str, dict[str, Cell]] = {}
    for split, entries in groups:
        by_name = {entry.side_names[0]: entry for entry in entries}
        columns[split.name or "seconds"] = {n: _time(e) for n, e in by_name.items()}
        if _in_paper(entries):
            columns[f"paper {split.name}"] = {n: _published_time(e) for n, e in by_name.items()}
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    names, note = _cut(names, most)
    rows = [
        [Label(name), *(column.get(name, Empty()) for column in columns.values())] for name in names
    ]
    in_paper = any(_in_paper(entries) for _, entries in groups)
    untimed = _untimed([entry for _, entries in groups for entry in entries])
    hardware = f"The paper ran on {paper.HARDWARE}. " if in_paper else ""
    return Table(
        "Seconds for one class against the rest",
        ["class", *columns],
        rows,
        f"{hardware}Shared work is amortised.{untimed}{note}",
        9 if in_paper else None,
        timing=True,
    )
