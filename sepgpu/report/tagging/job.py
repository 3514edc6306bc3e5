"""One copy of a table: its names, what the target cannot have, and the notices of both."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import listing
from sepgpu.errors import InputError
from sepgpu.report.tagging.frame import CannotHoldError, Variable, coded_cells, texts

Marks = Mapping[str, NDArray[np.bool_]]  # the new columns
Write = Callable[[Marks], bytes]

AS_TEXT = "Written as text, which keeps every cell: {}."


@dataclass
class Job:
    """A source that is still open, where it is to go, and what to tell the user about it.

    `suffix` is the target's, less any compression.
    """

    table: SourceTable
    source: Path
    options: ReadingOptions
    suffix: str
    marks: Sequence[str]
    notes: dict[str, dict[str, None]] = field(default_factory=dict)

    def note(self, sentence: str, subject: str) -> None:
        """`sentence` has a `{}` for the list of all its subjects."""
        self.notes.setdefault(sentence, {})[subject] = None

    def notices(self) -> list[str]:
        return [text.format(listing(list(subjects))) for text, subjects in self.notes.items()]

    def rehearsed(self, write: Write) -> Write:
        """Write once now, to learn before the work whether the library refuses anything."""
        try:
            write(dict.fromkeys(self.marks, np.zeros(self.table.rows, bool)))
        except (InputError, MemoryError, OSError):
            raise
        except Exception as error:  # the libraries have errors of their own types
            raise CannotHoldError(f"{error}; name a file of another format") from None
        return write

    def make_room(self, names: Sequence[str]) -> list[str]:
        """The source's names, with another for each that a new column takes."""
        names = list(names)
        for j, name in enumerate(names):
            if name.strip() in self.marks:
                names[j] = f"{name.strip()}_before"
                while names.count(names[j]) > 1:
                    names[j] += "_"
                self.note(f"The table's own column {name.strip()} is written as {{}}.", names[j])
        return names

    def distinct(
        self,
        names: Sequence[str],
        legal: Callable[[str], str] = lambda name: name or "Unnamed: 0",
        fold: Callable[[str], str] = str,
    ) -> list[str]:
        """Names for a format that has rules for them. One that obeys them is never changed."""
        taken, found = set(map(fold, self.marks)), {}
        for j, name in enumerate(names):
            if legal(name) == name and fold(name) not in taken:
                found[j] = name
                taken.add(fold(name))
        for j, name in enumerate(names):
            if j not in found:
                stem = new = legal(name)
                count = 1
                while fold(new) in taken:
                    count += 1
                    new = f"{stem}_{count}"
                    if legal(new) != new:  # it has grown too long
                        new = f"{stem[: -len(str(count)) - 1]}_{count}"
                found[j] = new
                taken.add(fold(new))
                self.note("Renamed, as this format demands: {}.", f"{name or 'row names'} → {new}")
        return [found[j] for j in range(len(names))]

    def as_text(self, variable: Variable) -> Variable:
        """The column as text, where the target has no type that would keep every cell."""
        self.note(AS_TEXT, variable.name)
        return Variable(variable.name, pa.array(texts(variable), pa.string()), label=variable.label)

    def unlabelled(self, variable: Variable) -> Variable:
        """For a target without value labels: the labels if each cell has its own, or the codes."""
        if not variable.value_labels:
            return variable
        cells = coded_cells(variable)
        used = set(cells) - {None}
        labels = dict(variable.value_labels)
        for letter in sorted(set(variable.missing_codes.values())):
            labels.setdefault(letter, f".{letter}")
        codes = sorted(labels.keys() & used, key=lambda code: (isinstance(code, str), code))
        levels = [labels[code] for code in codes]
        if not codes or len(set(levels)) < len(used):
            self.note("Written as codes, without their value labels: {}.", variable.name)
            return replace(variable, value_labels={})
        self.note("Written as value labels, in place of their codes: {}.", variable.name)
        place = {code: k for k, code in enumerate(codes)}
        indices = pa.array([place.get(cell) for cell in cells], pa.int32())
        values = pa.DictionaryArray.from_arrays(indices, levels, ordered=True)
        return replace(variable, values=values, value_labels={}, missing_codes={})

    def note_undeclared(self, variable: Variable) -> None:
        if variable.missing_ranges:
            sentence = "User-missing values are kept, but this format cannot declare them: {}."
            self.note(sentence, variable.name)

    def bare(self, variable: Variable) -> Variable:
        """For a target that holds nothing but names and cells."""
        self.note_undeclared(variable)
        if variable.label:
            self.note("This format has no place for the variable labels of {}.", variable.name)
        return self.unlabelled(variable)
