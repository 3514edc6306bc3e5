"""Which questions to ask of a data set."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from sepgpu.data import labels
from sepgpu.data.dataset import Dataset
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError
from sepgpu.proof.kinds import KINDS
from sepgpu.proof.kinds.rest import Rest
from sepgpu.proof.problem import Problem


def pose(
    dataset: Dataset,
    split: str | None = None,
    options: Collection[str] = (),
    classes: Sequence[Any] = (),
    notify: Callable[[str], None] = lambda notice: None,
) -> list[Problem]:
    """The problems of the kinds that `options` ask for, or all pairs, among the split's classes."""
    data = dataset.split(split)
    where = f"{dataset.name}'s {split} split" if split else dataset.name
    options = options or [KINDS[0].option]
    kinds = [kind for kind in KINDS if kind.option in options and kind.suits(data)]
    if len(kinds) < len(options):
        raise InputError(
            f"the rows of {where} carry sets of tags, which are no classes: give --one-vs-rest "
            "alone, for one problem a tag, or give each row one label"
        )
    known = _known_tags(data, where, notify) if data.tags else _present_classes(data, where)
    if not data.tags and set(options) == {Rest.option}:
        # A column of one-hot labels that marks no row is answered, as a tag would be.
        known |= {dataset.classes[k]: k for k in np.flatnonzero(dataset.counts == 0).tolist()}
    names = [classes] if isinstance(classes, str) else classes
    chosen = sorted({code_of(name, known, where) for name in names} or known.values())
    return [problem for kind in kinds for problem in kind.pose(data, split, chosen)]


def _present_classes(data: Dataset, where: str) -> dict[str, int]:
    known = {data.classes[code]: code for code in np.flatnonzero(data.counts).tolist()}
    if len(known) < 2:
        only = quote(next(iter(known)))
        raise InputError(f"{where} has one class, {only}: give at least two, or another --label")
    return known


def _known_tags(data: Dataset, where: str, notify: Callable[[str], None]) -> dict[str, int]:
    """The tags that are known on some row."""
    known = {tag: k for k, tag in enumerate(data.tags) if data.known_counts[k]}
    if not known:
        raise InputError(f"no row of {where} has a known tag: label some, or choose other rows")
    if left_out := [tag for tag in data.tags if tag not in known]:
        notify(f"Left out, being known on no row of {where}: {listing(left_out)}.")
    return known


def code_of(label: Any, known: dict[str, int], where: str) -> int:
    """A class by its text, or by any other spelling of its number."""
    text = labels.as_text(label) or ""
    for name in (text, *labels.classify(np.zeros(1, np.intp), [text])[1]):
        if name in known:
            return known[name]
    raise InputError(f"{where} has no class {quote(text)}: choose from {listing([*known])}")
