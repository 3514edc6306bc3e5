"""Suspect labels in a check's results: the table, the pictures and the CSV file."""

import io
from base64 import b64encode
from typing import NamedTuple

import numpy as np

from sepgpu.data.dataset import Dataset
from sepgpu.documents import thumbnails
from sepgpu.documents.envelope import expect
from sepgpu.documents.table import Cell, Count, Label, Number, Table
from sepgpu.probes.schema import Suspect, Suspects
from sepgpu.report import prose
from sepgpu.report.schema import Document

MOST_PICTURES = 200
CAVEAT = (
    "This is an estimate, not a proof: look at a row before you relabel it. The score is the "
    "doubt in a row's label, from a linear probe that never saw the row and from its neighbours. "
    "Below 0.5, they side with the label."
)


class Pictured(NamedTuple):
    """A suspect, and its image as PNG in base 64."""

    suspect: Suspect
    png: str


def add(document: Document, found: Suspects, data: Dataset) -> None:
    """Put them in the document, with pictures if the rows of `data`, their split, are images."""
    document.suspects = list(found)
    if not data.image_shape or not found:
        return
    rows = np.array([suspect.row for suspect in found[:MOST_PICTURES]])
    if data.row_numbers is not None:
        rows = np.searchsorted(data.row_numbers, rows)
    images = data.matrix.dense(rows).reshape(-1, *data.image_shape)
    images = thumbnails.shrink(images, colour=True)
    images /= np.abs(images).max() or 1
    document.suspect_pictures = thumbnails.store(images, (images.min(), images.max()))


def require_consistent(document: Document) -> None:
    """Refuse saved pictures that cannot be shown."""
    if stored := document.suspect_pictures:
        small = max(stored.shape[1:3]) <= thumbnails.LONGEST_SIDE
        few = stored.shape[0] <= min(MOST_PICTURES, len(document.suspects or ()))
        expect(small and few and thumbnails.is_intact(stored), "pictures", "$.suspect_pictures")


def tables(document: Document, most: int | None = None) -> list[Table]:
    """The table of the first `most`, if suspects were asked for."""
    if not document.suspects:
        return []
    shown = document.suspects[:most]
    columns: dict[str, list[Cell]] = {"row": [Count(suspect.row, "d") for suspect in shown]}
    if any(suspect.name is not None for suspect in shown):
        columns["name"] = [Label(suspect.name or "") for suspect in shown]
    columns["label"] = [Label(suspect.label) for suspect in shown]
    columns["suggested"] = [Label(suspect.suggested) for suspect in shown]
    columns["score"] = [Number(suspect.score, ".4f") for suspect in shown]
    note = f"{CAVEAT} {prose.numbering(document.problems[0].split)}"
    if len(shown) < len(document.suspects):
        note += (
            f" These are the first {len(shown):,} of {len(document.suspects):,}: --json saves all, "
            "and `sepgpu report --tables` writes them as CSV."
        )
    rows = list(zip(*columns.values(), strict=True))
    return [Table("Suspect labels, likeliest first", list(columns), rows, note)]


def records(document: Document) -> list[list[object]]:
    """A header, and every suspect with the fields that any of them has."""
    every = document.suspects or []
    fields = [f for f in Suspect.__struct_fields__ if any(getattr(s, f) is not None for s in every)]
    return [[*fields], *([getattr(suspect, field) for field in fields] for suspect in every)]


def pictured(document: Document) -> list[Pictured]:
    """Those that have pictures."""
    if not document.suspects or not document.suspect_pictures:
        return []
    from PIL import Image

    found = []
    images = thumbnails.restore(document.suspect_pictures)
    for suspect, image in zip(document.suspects, images, strict=False):
        file = io.BytesIO()
        Image.fromarray(np.rint(255 * image.clip(0, 1)).astype(np.uint8)).save(file, "PNG")
        found.append(Pictured(suspect, b64encode(file.getvalue()).decode()))
    return found
