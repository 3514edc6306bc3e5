"""A folder of images, with one subfolder for each class."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import limits
from sepgpu.data.arrays import one_class
from sepgpu.data.wording import quote
from sepgpu.errors import InputError

_FORMATS = {
    "PNG": ".png", "JPEG": ".jpg .jpeg", "BMP": ".bmp", "GIF": ".gif", "TIFF": ".tif .tiff",
    "WEBP": ".webp", "PPM": ".pbm .pgm .ppm",
}  # fmt: skip
_SUFFIXES = set(" ".join(_FORMATS.values()).split())
_DEEP = {"I;16": "u2", "I;16L": "u2", "I;16B": "u2", "I": "i4", "F": "f4"}  # grey past 8 bits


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
    flat = not need_labels and not any(path.suffix.lower() in _SUFFIXES for path in visible)
    if flat:
        visible = [p for p in sorted(folder.iterdir()) if p.is_file() and p.name[0] != "."]
    files = [path.relative_to(folder) for path in visible if path.suffix.lower() in _SUFFIXES]
    if not files:
        wanted = "a subfolder of images for each class" if need_labels else "images"
        raise InputError(f"it has neither IDX files nor {wanted}")
    modes, size, transparent = set(), None, False
    for file in files:
        with _open(folder, file) as image:
            size = size or image.size
            if image.size != size:
                raise InputError(
                    f"{file} is {image.width}×{image.height}, and {files[0]} is "
                    f"{size[0]}×{size[1]}: resize the images to one size"
                )
            modes.add(image.mode)
            transparent |= image.has_transparency_data
    deep = modes & _DEEP.keys()
    if deep and len(modes) > 1:
        raise InputError(
            f"its images mix the modes {', '.join(sorted(modes))}: convert them to one"
        )
    mode = "L" if modes <= {"1", "L", "LA"} else "RGB"
    if transparent:
        mode += "A"
    dtype = np.dtype(_DEEP[deep.pop()] if deep else "u1")
    assert size is not None
    shape = (*size[::-1], len(mode)) if len(mode) > 1 and dtype == "u1" else size[::-1]
    limits.require_shape(len(files), prod(shape), "it")
    limits.require_memory(len(files) * prod(shape) * dtype.itemsize, "it")
    pixels = np.empty((len(files), *shape), dtype)
    for row, file in enumerate(files):
        with _open(folder, file) as image:
            pixels[row] = np.asarray(image.convert(mode) if dtype == "u1" else image)
    skipped = [path for path in visible if path.suffix.lower() not in _SUFFIXES]
    notices = []
    if skipped:
        example = quote(skipped[0].name)
        notices.append(f"Skipped {len(skipped):,} files that are not images, such as {example}.")
    labels = one_class(len(files)) if flat else np.array([file.parts[0] for file in files])
    return Images(pixels, labels, np.array([file.as_posix() for file in files]), notices)


@contextmanager
def _open(folder: Path, file: Path) -> Iterator[Any]:
    from PIL import Image

    try:
        with Image.open(folder / file, formats=list(_FORMATS)) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{file} cannot be read as an image: replace or remove it") from None
