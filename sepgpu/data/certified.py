"""Reading data as it was read when a certificate was made.

A certificate is untrusted, and whoever chooses the reading chooses the question. So the `reading`
of a data set from here holds every option that was used, and `adopted` gives those that the user
did not. They belong beside any answer.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sepgpu.data import arrays, sources
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import ReadingOptions
from sepgpu.data.wording import quote
from sepgpu.errors import InputError


class RecordedReading(NamedTuple):
    """What a certificate says of its reading. Certificates with equal ones share a data set.

    The `fingerprint` is given for a table, whose reading by default has changed between releases.
    """

    options: ReadingOptions
    fingerprint: str | None


def recorded(data: Any) -> RecordedReading:
    """From the JSON under a certificate's `data`, whatever that holds."""
    data = data if isinstance(data, Mapping) else {}
    options = ReadingOptions()
    with suppress(InputError):
        options = ReadingOptions.from_record(data.get("reading"))
    fingerprint = data.get("fingerprint")
    of_table = data.get("columns") and isinstance(fingerprint, str)
    return RecordedReading(options, fingerprint if of_table else None)


def load(source: str | os.PathLike[str], made: RecordedReading, given: ReadingOptions) -> Dataset:
    """Read a source as the certificate says, except where the user has `given` an option."""
    options = replace(made.options, **given.record())
    if given.labels is None and options.labels is not None:
        options = replace(
            options, labels=_label_file(Path(source).expanduser(), str(options.labels))
        )
    return sources.read(source, options, fingerprint=made.fingerprint)


def to_dataset(X: Any, y: Any, keywords: Mapping[str, Any], made: RecordedReading) -> Dataset:
    """Read Python objects with the caller's own options, and with former defaults if need be."""
    y, options = arrays.separate(X, y, keywords)
    return arrays.labelled(X, y, options, fingerprint=made.fingerprint)


def reread(data: Dataset, made: RecordedReading) -> Dataset:
    """A loaded table under former defaults, if the certificate was made so; or else `data`."""
    if data.origin is None or "labels" in data.reading:
        return data
    if made.fingerprint in (None, data.fingerprint):
        return data
    options = ReadingOptions(**data.reading)
    with suppress(InputError):
        former = sources.read(data.origin, options, fingerprint=made.fingerprint)
        # The file must still hold what was loaded from it.
        if (
            former.fingerprint == made.fingerprint
            and sources.read(data.origin, options).fingerprint == data.fingerprint
        ):
            return former
    return data


def adopted(used: Mapping[str, Any], given: Mapping[str, Any]) -> ReadingOptions:
    """The options that were `used`, but not `given`. Both are records of options."""
    return ReadingOptions(**{name: value for name, value in used.items() if name not in given})


def _label_file(source: Path, name: str) -> Path:
    """A certificate may name only an ordinary file within the source's folder."""
    relative = Path(name)
    inside = not relative.anchor and ".." not in relative.parts
    if not inside or not os.path.isfile(source.parent / relative):  # noqa: PTH113 (never raises)
        raise InputError(
            f"the label file {quote(name)} is not in the source's folder: name it with --labels"
        )
    return source.parent / relative
