"""Fingerprints that earlier releases gave to labels which are now read another way."""

import numpy as np

from sepgpu.data.classes import lone_set
from sepgpu.data.dataset import Dataset
from sepgpu.data.fingerprint import fingerprint

_DROPPED_ROWS = (
    "it was made when --drop-missing dropped every row with any unknown tag, and each tag now "
    "has its own known rows: run the check again, into a new folder"
)


def same_data(data: Dataset, made_for: str) -> bool:
    """Whether a certificate's fingerprint is of these rows and labels.

    One-hot labels were once read as a set of one tag a row, which poses the same problems.
    """
    if made_for == data.fingerprint:
        return True
    if data.tags:
        return False
    tags = {name: (code,) for code, name in enumerate(data.classes)}
    names = list(map(lone_set, data.classes))
    return made_for == fingerprint(data.matrix, data.codes, names, tags)


def misreading(data: Dataset, made_for: str) -> str | None:
    """What has changed, if a certificate's fingerprint is of these labels as they were misread."""
    if not data.unknown:
        return None
    partly_known = [code for codes in data.unknown.values() for code in codes]
    rows = np.flatnonzero(~np.isin(data.codes, partly_known))
    if not len(rows):
        return None
    former = fingerprint(data.matrix.take(rows), data.codes[rows], data.classes, data.tags)
    return _DROPPED_ROWS if made_for == former else None
