"""The sets of features that some files hold, read one at a time."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sepgpu.data import sources
from sepgpu.data.dataset import Dataset
from sepgpu.data.host import is_hugging_face
from sepgpu.data.options import ReadingOptions


class Features(NamedTuple):
    """A set of features that has not been read yet."""

    name: str
    source: str | os.PathLike[str]
    options: ReadingOptions

    def read(self) -> Dataset:
        """Its rows and labels."""
        return sources.read(self.source, self.options)


def is_path(layer: Any) -> bool:
    """Whether a Python caller's set of features is a source to read."""
    return isinstance(layer, str | os.PathLike)


def by_name(layers: Any) -> list[tuple[str | None, Any]]:
    """A Python caller's sets of features, with their names. A lone one has none."""
    if isinstance(layers, Mapping) and not is_hugging_face(layers):
        return [(str(name), layer) for name, layer in layers.items()]
    if not isinstance(layers, list | tuple) or not all(map(_is_a_set, layers)):
        return [(None, layers)]
    if all(map(is_path, layers)):
        return list(zip(_file_names(layers), layers, strict=True))
    return [(str(k), layer) for k, layer in enumerate(layers)]


def _is_a_set(item: Any) -> bool:
    """Whether an item of a list is a whole set of features, rather than one row."""
    return is_path(item) or isinstance(item, Dataset) or len(getattr(item, "shape", ())) > 1


def _file_names(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Each file's own name or, where two share one, its whole path."""
    names = [Path(path).name for path in paths]
    return [
        name if name and names.count(name) == 1 else os.fspath(path)
        for name, path in zip(names, paths, strict=True)
    ]


def listed(
    named: Sequence[str | os.PathLike[str]], arrays: Sequence[str], options: ReadingOptions
) -> list[Features]:
    """Each of the `arrays` in each source. With none named, a file of several gives them all."""
    arrays = [*arrays, options.array] if options.array else arrays
    found = []
    for name, source in zip(_file_names(named), named, strict=True):
        held = sources.row_arrays(source, options)
        keys = arrays or held
        if not arrays and len(keys) < 2:
            found.append(Features(name, source, options))
            continue
        for key in keys:
            full_name = key if len(named) == 1 else f"{name}:{key}"
            found.append(Features(full_name, source, replace(options, array=key)))
    return found
