"""What the JSON documents of `bench`, `check` and `parts` all begin with.

In every schema, a field with no default is always written, as null if need be. A field with a
default is left out while it holds that default, and old files may lack it.
"""

from __future__ import annotations

import sys
from collections.abc import Sized
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct, ValidationError

from sepgpu.data import changes
from sepgpu.documents.machine import Machine, describe
from sepgpu.documents.usage import Usage
from sepgpu.documents.words import plural

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset

FORMAT = 1

Natural = Annotated[int, Meta(ge=0)]
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Duration = Annotated[float, Meta(ge=0, le=1e15)]  # in seconds


class Split(Struct, omit_defaults=True):
    """The rows of each class, and of each tag, in a split. A `name` of None means all rows.

    `known_counts` are the rows on which each tag is known.
    """

    name: str | None
    counts: list[Natural]
    tag_counts: list[Natural] | None = None
    known_counts: list[Natural] | None = None


class Data(Struct, omit_defaults=True):
    """The data set. Where a row may carry several labels, `tags` names them."""

    name: str
    rows: Natural
    columns: Natural
    fingerprint: str
    classes: list[str]
    notices: list[str]
    splits: list[Split] = []
    tags: list[str] = []
    revision: Natural = 1  # of the reading


class Envelope(Struct, omit_defaults=True):
    format: int
    command: str
    data: Data
    device: str
    device_name: str
    seconds: Duration
    machine: Machine
    gpu_share: Annotated[float, Meta(ge=0, le=1)] | None = None

    @property
    def hardware(self) -> str:
        return f"Device: {self.device_name}. {self.machine.sentence}"


def fields(command: str, dataset: Dataset, usage: Usage, seconds: float) -> dict[str, Any]:
    """The envelope's part of a document's keyword arguments."""
    rows, columns = dataset.matrix.shape
    data = Data(
        name=dataset.name,
        rows=rows,
        columns=columns,
        fingerprint=dataset.fingerprint,
        classes=list(dataset.classes),
        notices=list(dataset.notices),
        revision=changes.REVISION,
    )
    return {
        "format": FORMAT,
        "command": command,
        "data": data,
        **usage_fields(usage),
        "seconds": round(seconds, 6),
        "machine": describe(),
    }


def usage_fields(usage: Usage) -> dict[str, Any]:
    """The fields that say which device did the work."""
    return {"device": usage.kind, "device_name": usage.name, "gpu_share": usage.gpu_share}


def expect(holds: object, what: str, path: str) -> None:
    """Refuse a field that has the right type and disagrees with another, in msgspec's words."""
    if not holds:
        raise ValidationError(f"Expected {what} - at `{path}`")


def expect_length(items: Sized | None, length: int, path: str) -> None:
    """Refuse a list that is present and has another length."""
    expect(items is None or len(items) == length, plural(length, "item"), path)
