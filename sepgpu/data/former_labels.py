"""Fingerprints that earlier releases gave to labels which are now read another way."""

import numpy as np

from sepgpu.data.classes import lone_set
from sepgpu.data.dataset import Dataset
from sepgpu.data.fingerprint import fingerprint

_DROPPED_ROWS = (
    "it was made when --drop-missing dropped every row with any unknown tag, and each tag now "
    "has its own known rows: run the check again, into a new folder"
)
_LAST_LABEL = (
    "it was made for other data or labels: the fingerprints differ. Earlier releases kept only the "
    "last --label, and took the others as features: run the check again, into a new folder"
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
    """What has changed, if a certificate with another fingerprint may rest on misread labels."""
    if data.unknown:
        partly_known = [code for codes in data.unknown.values() for code in codes]
        rows = np.flatnonzero(~np.isin(data.codes, partly_known))
        if len(rows) and made_for == fingerprint(
            data.matrix.take(rows), data.codes[rows], data.classes, data.tags
        ):
            return _DROPPED_ROWS
    return _LAST_LABEL if isinstance(data.reading.get("label"), list) else None
