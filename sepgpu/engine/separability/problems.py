"""Which questions to ask of a data set."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data import labels
from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError


class Problem(NamedTuple):
    """Two classes, by code, on a split's rows. `negative` may be `REST`."""

    split: str | None
    positive: int
    negative: int


def pose(
    dataset: Dataset,
    split: str | None = None,
    *,
    all_pairs: bool = False,
    one_vs_rest: bool = False,
    classes: Sequence[Any] = (),
) -> list[Problem]:
    """The problems among the classes that the split has. With neither kind named, all pairs."""
    present = np.flatnonzero(dataset.split(split).counts).tolist()
    where = f"{dataset.name}'s {split} split" if split else dataset.name
    if len(present) < 2:
        only = quote(dataset.classes[present[0]])
        raise InputError(f"{where} has one class, {only}: give at least two, or another --label")
    known = {dataset.classes[code]: code for code in present}
    names = [classes] if isinstance(classes, str) else classes
    chosen = sorted({code_of(name, known, where) for name in names}) or present
    problems = []
    if all_pairs or not one_vs_rest:
        if len(chosen) < 2:
            raise InputError("a pair needs two classes: name another --class, or use --one-vs-rest")
        # With two classes the later one is positive, as in logistic regression.
        pairs = [(1, 0)] if len(dataset.classes) == 2 else combinations(chosen, 2)
        problems += [Problem(split, *pair) for pair in pairs]
    if one_vs_rest:
        problems += [Problem(split, code, REST) for code in chosen]
    return problems


def code_of(label: Any, known: dict[str, int], where: str) -> int:
    """A class by its text, or by any other spelling of its number."""
    text = labels.as_text(label) or ""
    for name in (text, *labels.classify(np.zeros(1, np.intp), [text])[1]):
        if name in known:
            return known[name]
    raise InputError(f"{where} has no class {quote(text)}: choose from {listing([*known])}")
