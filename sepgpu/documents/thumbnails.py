"""Images, stored compactly enough to travel inside the JSON results."""

import base64
import zlib
from math import prod
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

LONGEST_SIDE = 96


class Thumbnails(Struct):
    """Images, (m, height, width[, 3]), as deflated bytes in base 64."""

    shape: Annotated[list[Annotated[int, Meta(ge=1)]], Meta(min_length=3, max_length=4)]
    data: str


def shrink(images: NDArray[Any], colour: bool) -> NDArray[np.float64]:
    """Images, (m, height, width[, channels]), at the size that is stored.

    With `colour` they become RGB or grey. Without, a pixel keeps its strongest channel.
    """
    step = -(-max(images.shape[1:3]) // LONGEST_SIDE)
    images = images[:, ::step, ::step].astype(float)
    if images.ndim == 3:
        return images
    if colour:
        return images[..., :3] if images.shape[3] in (3, 4) else images.mean(3)
    return np.take_along_axis(images, np.abs(images).argmax(3, keepdims=True), 3)[..., 0]


def store(images: NDArray[Any], limits: tuple[float, float] | None = None) -> Thumbnails:
    """Shrunken images, as deflated bytes in base 64.

    With `limits`, 0 to 254 span them. Without, the images are weights: 127 is zero, and each
    image's largest size is full scale.
    """
    images = shrink(images, colour=limits is not None)
    if limits is None:
        largest = np.abs(images).max((1, 2), keepdims=True)
        levels = 0.5 + images / np.where(largest, 2 * largest, 1)
    else:
        levels = (images - limits[0]) / (limits[1] - limits[0] or 1)
    data = np.rint(254 * levels.clip(0, 1)).astype(np.uint8).tobytes()
    return Thumbnails(list(levels.shape), base64.b64encode(zlib.compress(data, 1)).decode())


def restore(stored: Thumbnails) -> NDArray[np.float64]:
    """Stored images, from 0 to 1."""
    return np.frombuffer(_levels(stored), np.uint8).reshape(stored.shape) / 254


def is_intact(stored: Thumbnails) -> bool:
    """Whether images from a file can be restored."""
    try:
        return stored.shape[3:] in ([], [3]) and len(_levels(stored)) == prod(stored.shape)
    except (ValueError, OverflowError, zlib.error):
        return False


def _levels(stored: Thumbnails) -> bytes:
    """Inflating stops just past the size that the shape promises."""
    return zlib.decompressobj().decompress(base64.b64decode(stored.data), prod(stored.shape) + 1)
