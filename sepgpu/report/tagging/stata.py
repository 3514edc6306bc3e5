"""New columns for a .dta file, written into a copy of its own bytes.

The libraries widen `byte` and `float` columns, and drop notes and the names of label sets. This
keeps them all. The layout is that of Stata's `help dta` and `help dta_114`.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Literal

import numpy as np

from sepgpu.report.tagging.job import Job, Marks, Write

Order = Literal["little", "big"]

_MAP_ENTRIES = 14


def extender(job: Job) -> Write | None:
    """None for a file from before Stata 8."""
    data = job.source.read_bytes()
    if data.startswith(b"<stata_dta>"):
        return _tagged_format(data, job)
    return _plain_format(data, job) if data[0] in (113, 114, 115) else None


def _described(
    parts: list[bytes], widths: list[int], byte_type: bytes, names: list[str], job: Job
) -> list[bytes]:
    """The types, names, sort order, formats, label sets and labels, with entries for `names`."""
    size = widths[1]
    slots = [parts[1][start : start + size] for start in range(0, len(parts[1]), size)]
    own = [slot.split(b"\0")[0].decode("latin-1") for slot in slots]
    every = [*job.make_room(own), *names]
    parts = [parts[0], b"".join(n.encode("latin-1").ljust(size, b"\0") for n in every), *parts[2:]]
    entries = [byte_type, b"", b"\0", b"%8.0g", b"\0", b"\0"]
    return [
        part + (entry and entry.ljust(width, b"\0")) * len(names)
        for part, entry, width in zip(parts, entries, widths, strict=True)
    ]


def _widened(rows: bytes, marks: Marks) -> bytes:
    added = np.column_stack(list(marks.values())).astype(np.uint8)
    return np.hstack([np.frombuffer(rows, np.uint8).reshape(len(added), -1), added]).tobytes()


def _plain_format(data: bytes, job: Job) -> Write:
    """Formats 113 to 115, of Stata 8 to 12."""
    order: Order = "big" if data[1] == 1 else "little"
    count = int.from_bytes(data[4:6], order)
    widths = [1, 33, 2, 12 if data[0] == 113 else 49, 33, 81]
    header, parts = 109, []
    at = header
    for k, width in enumerate(widths):
        parts.append(data[at : at + width * (count + (k == 2))])
        at += len(parts[-1])
    start = at
    while data[start]:  # the characteristics, which hold the notes
        start += 5 + int.from_bytes(data[start + 1 : start + 5], order)
    start += 5
    sizes = {251: 1, 252: 2, 253: 4, 254: 4, 255: 8}  # a string's type is its size
    end = start + job.table.rows * sum(sizes.get(kind, kind) for kind in parts[0])

    def write(marks: Marks) -> bytes:
        return b"".join(
            [
                data[:4] + (count + len(marks)).to_bytes(2, order) + data[6:header],
                *_described(parts, widths, b"\xfb", list(marks), job),
                data[at:start] + _widened(data[start:end], marks) + data[end:],
            ]
        )

    return write


def _tagged_format(data: bytes, job: Job) -> Write | None:
    """Formats 117 to 119, of Stata 13 and later."""
    found = re.match(rb"<stata_dta><header><release>(11[789])</release><byteorder>(.)SF", data)
    if not found:
        return None
    release = int(found[1])
    order: Order = "big" if found[2] == b"M" else "little"
    size, counted_at = 4 if release == 119 else 2, data.index(b"<K>") + 3
    count = int.from_bytes(data[counted_at : counted_at + size], order)
    widths = [2, 33, 2, 49, 33, 81] if release == 117 else [2, 129, size, 57, 129, 321]
    mapped_at = data.index(b"</header><map>") + len(b"</header><map>")
    offset_type = np.dtype(np.uint64).newbyteorder(">" if order == "big" else "<")
    offsets = np.frombuffer(data, offset_type, _MAP_ENTRIES, mapped_at).tolist()
    # Stata 13 left the place of the variable labels out of its map.
    offsets[7] = data.index(b"</value_label_names>", offsets[6]) + len(b"</value_label_names>")
    offsets[-1] = len(data)

    def write(marks: Marks) -> bytes:
        sections = [data[start:end] for start, end in pairwise(offsets)]
        opened = [section.index(b">") + 1 for section in sections]
        inner = [section[n : -n - 1] for section, n in zip(sections, opened, strict=True)]
        changed = _described(inner[2:8], widths, (65_530).to_bytes(2, order), list(marks), job)
        for k, part in [*enumerate(changed, 2), (9, _widened(inner[9], marks))]:
            sections[k] = sections[k][: opened[k]] + part + sections[k][-opened[k] - 1 :]
        places = np.cumsum([0, *map(len, sections)]).astype(offset_type)
        sections[1] = b"<map>" + places.tobytes() + b"</map>"
        whole = bytearray().join(sections)
        whole[counted_at : counted_at + size] = (count + len(marks)).to_bytes(size, order)
        return bytes(whole)

    return write
