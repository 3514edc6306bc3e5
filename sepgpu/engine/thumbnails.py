"""Images, stored compactly enough to travel inside the JSON results."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

LONGEST_SIDE = 96

Stored = dict[str, Any]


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


def store(images: NDArray[Any], limits: tuple[float, float] | None = None) -> Stored:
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
    return {"shape": list(levels.shape), "data": base64.b64encode(zlib.compress(data, 1)).decode()}


def restore(stored: Stored) -> NDArray[np.float64]:
    """Stored images, from 0 to 1."""
    levels = np.frombuffer(zlib.decompress(base64.b64decode(stored["data"])), np.uint8)
    return levels.reshape(stored["shape"]) / 254
