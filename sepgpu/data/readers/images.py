"""A folder of images, with one subfolder for each class."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import pixels
from sepgpu.data.arrays import one_class
from sepgpu.data.wording import quote
from sepgpu.errors import InputError


class Images(NamedTuple):
    """`pixels` are (n, height, width[, channels]). `names` are the files' paths in the folder."""

    pixels: NDArray[Any]
    labels: NDArray[np.str_]
    names: NDArray[np.str_]
    notices: list[str]


def read(folder: Path, need_labels: bool = True) -> Images:
    """A folder's images, in the order of their paths.

    Without `need_labels`, a folder whose images lie in no subfolder is one class.
    """
    visible = [
        path
        for subfolder in sorted(folder.iterdir())
        if subfolder.is_dir()
        for path in sorted(subfolder.rglob("*"))
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    ]
    flat = not need_labels and not any(path.suffix.lower() in pixels.SUFFIXES for path in visible)
    if flat:
        visible = [p for p in sorted(folder.iterdir()) if p.is_file() and p.name[0] != "."]
    files = [path.relative_to(folder) for path in visible if path.suffix.lower() in pixels.SUFFIXES]
    if not files:
        wanted = "a subfolder of images for each class" if need_labels else "images"
        raise InputError(f"it has no Parquet files, and neither IDX files nor {wanted}")
    decoded = pixels.decode({str(file): folder / file for file in files})
    skipped = [path for path in visible if path.suffix.lower() not in pixels.SUFFIXES]
    notices = []
    if skipped:
        example = quote(skipped[0].name)
        notices.append(f"Skipped {len(skipped):,} files that are not images, such as {example}.")
    labels = one_class(len(files)) if flat else np.array([file.parts[0] for file in files])
    return Images(decoded, labels, np.array([file.as_posix() for file in files]), notices)
