"""What is asked: on each row, some linear scores must beat others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import ClassVar, Self

import numpy as np
from msgspec import Struct

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index

# (class code, winner, rival): on each row of the class, score `winner` must exceed score `rival`.
# Score 0 is always 0, and every other score is w·x + b for a plane of its own.
Comparison = tuple[int, int, int]


class Names(Struct, frozen=True):
    """A problem as certificates and results name it, by labels."""

    positive: str | None = None
    negative: str | None = None
    classes: tuple[str, ...] | None = None


class Problem(Struct, frozen=True, gc=False):
    """A question about one split's rows. Its `members` tell it from others of its kind.

    A kind is a subclass. Its `comparisons` are all that the search and the checker need of it.
    """

    split: str | None
    members: tuple[int, ...]

    kind: ClassVar[str]  # its name in certificates and results
    option: ClassVar[str]  # the keyword that asks for it
    help: ClassVar[str]
    tagged: ClassVar[bool] = False  # whether it is for rows that carry sets of tags

    @classmethod
    def pose(cls, data: Dataset, split: str | None, chosen: Sequence[int]) -> list[Self]:
        """This kind's problems among the `chosen` codes of `labels`. `data` is the split's."""
        raise NotImplementedError

    @classmethod
    def suits(cls, data: Dataset) -> bool:
        return cls.tagged == bool(data.tags)

    @classmethod
    def labels(cls, data: Dataset) -> Sequence[str]:
        """What the members are codes of."""
        return data.classes

    @classmethod
    def named(cls, data: Dataset, split: str | None, names: Names) -> Self | None:
        """The problem whose names these are, if there is one."""
        given = names.classes or [n for n in (names.positive, names.negative) if n is not None]
        labels = cls.labels(data)
        if not given or len(set(given)) < len(given) or not all(name in labels for name in given):
            return None
        problem = cls(split, tuple(map(labels.index, given)))
        return problem if problem.well_formed() and problem.names(data) == names else None

    def well_formed(self) -> bool:
        """Whether it has as many members as its kind needs."""
        return len(self.members) > 1

    def comparisons(self, data: Dataset) -> list[Comparison]:
        """No two may share both a class and a rival. `data` is the split's."""
        raise NotImplementedError

    def comparison_table(self, data: Dataset) -> Index:
        """The same as an array, (comparisons, 3)."""
        return np.array(self.comparisons(data), np.intp).reshape(-1, 3)

    def only_side(self, data: Dataset) -> int:
        """1 or -1 if all its rows are on the positive or the negative side, and otherwise 0.

        The intercept alone separates such a problem. `data` is the split's.
        """
        return 0

    @property
    def planes(self) -> int:
        """How many scores there are beside score 0. With one, the problem is two-sided."""
        return 1

    def names(self, data: Dataset) -> Names:
        return Names(classes=tuple(data.classes[code] for code in self.members))

    def title(self, data: Dataset) -> str:
        return self.kind

    def file_words(self, words: Sequence[str]) -> list[str]:
        """The words of its certificate's file name, given one for each of `labels`."""
        if len(self.members) == len(words):
            return [self.kind]
        return [self.kind, "of", sha256(repr(self.members).encode()).hexdigest()[:12]]


@dataclass(frozen=True)
class Comparisons:
    """Those of many problems, as columns. `owners` are positions in the list of problems.

    A group is the rows of one class in one split: group s·classes + c is class c of `splits[s]`.
    """

    dataset: Dataset
    splits: list[str | None]
    owners: Index
    groups: Index
    winners: Index
    rivals: Index

    @classmethod
    def of(cls, dataset: Dataset, problems: Sequence[Problem]) -> Comparisons:
        own_splits = [problem.split for problem in problems]
        splits = list(dict.fromkeys(own_splits))
        parts = {split: dataset.split(split) for split in splits}
        if dataset.tags:  # each row may be a class of its own
            tables = [problem.comparison_table(parts[problem.split]) for problem in problems]
            counts, table = list(map(len, tables)), np.concatenate(tables)
        else:
            flat: list[int] = []  # a list of tuples would keep the garbage collector busy
            counts = []
            for problem in problems:
                own = problem.comparisons(parts[problem.split])
                counts.append(len(own))
                for comparison in own:
                    flat += comparison
            table = np.fromiter(flat, np.intp, len(flat)).reshape(-1, 3)
        codes, winners, rivals = table.T
        owners = np.repeat(np.arange(len(problems)), counts)
        places = np.fromiter(map(splits.index, own_splits), np.intp)
        groups = places[owners] * len(dataset.classes) + codes
        return cls(dataset, splits, owners, groups, winners, rivals)

    def sizes(self) -> Index:
        """The number of rows behind each comparison."""
        return np.concatenate([self.dataset.split(s).counts for s in self.splits])[self.groups]

    def by_group(self) -> Iterator[tuple[Dataset, Index, Index]]:
        """Each group's split and rows, and the positions of the comparisons on them."""
        order = np.argsort(self.groups, kind="stable")
        groups, firsts = np.unique(self.groups[order], return_index=True)
        for group, positions in zip(groups.tolist(), np.split(order, firsts)[1:], strict=True):
            place, code = divmod(group, len(self.dataset.classes))
            data = self.dataset.split(self.splits[place])
            yield data, data.rows_of(code), positions
