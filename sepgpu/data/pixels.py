"""Encoded images, in files or in memory, as one array."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import limits
from sepgpu.errors import InputError

_FORMATS = {
    "PNG": ".png", "JPEG": ".jpg .jpeg", "BMP": ".bmp", "GIF": ".gif", "TIFF": ".tif .tiff",
    "WEBP": ".webp", "PPM": ".pbm .pgm .ppm",
}  # fmt: skip
SUFFIXES = set(" ".join(_FORMATS.values()).split())
_DEEP = {"I;16": "u2", "I;16L": "u2", "I;16B": "u2", "I": "i4", "F": "f4"}  # grey past 8 bits


def decode(files: Mapping[str, Path | bytes]) -> NDArray[Any]:
    """Named images of one size, as (n, height, width[, channels])."""
    modes, size, transparent = set(), None, False
    for file, content in files.items():
        with _open(file, content) as image:
            size = size or image.size
            if image.size != size:
                raise InputError(
                    f"{file} is {image.width}×{image.height}, and {next(iter(files))} is "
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
    for row, (file, content) in enumerate(files.items()):
        with _open(file, content) as image:
            pixels[row] = np.asarray(image.convert(mode) if dtype == "u1" else image)
    return pixels


@contextmanager
def _open(file: str, content: Path | bytes) -> Iterator[Any]:
    from PIL import Image

    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    try:
        with Image.open(stream, formats=list(_FORMATS)) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{file} cannot be read as an image: replace or remove it") from None
