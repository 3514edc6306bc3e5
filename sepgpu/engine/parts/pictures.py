"""The pictures that figures show, stored compactly enough to travel inside the JSON results."""

from __future__ import annotations

import base64
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from sepgpu.engine.parts.fitting import Fitted

MOST_CLASSES = 20
EXAMPLES = 8
LONGEST_SIDE = 96

Stored = dict[str, Any]


def of(fitted: Fitted) -> dict[str, Stored]:
    """Held-out originals and their completions, eigen-images, and heat maps for 1 and k."""
    from sepgpu.engine.parts import models

    group, k, whole, shape = fitted.group, fitted.k, fitted.whole, fitted.cut.first.shape
    originals = group.matrix.dense(group.rows[group.trained :][:EXAMPLES])
    completed = models.linear(fitted).complete(originals)
    components = fitted.in_pixels(whole.components)
    heat = []
    for size in (0, -1):
        # The essay draws the weights on raw scores, each part's scaled to unit length.
        raw = whole.weights[size, :, 0, :k] / np.sqrt(whole.variances[:, :k])
        raw /= np.linalg.norm(raw, axis=1, keepdims=True)
        heat.append(np.where(fitted.cut.first.ravel(), *(raw @ components)))
    limits = float(originals.min()), float(originals.max())
    return {
        "originals": store(originals.reshape(-1, *shape), limits),
        "completed": store(completed.reshape(-1, *shape), limits),
        "components": store(components[:EXAMPLES].reshape(-1, *shape)),
        "heat": store(np.reshape(heat, (2, *shape))),
    }


def store(images: NDArray[Any], limits: tuple[float, float] | None = None) -> Stored:
    """Images, (m, height, width[, channels]), as deflated bytes in base 64.

    With `limits`, 0 to 254 span them. Without, the images are weights: 127 is zero, each image's
    largest size is full scale, and a pixel shows its strongest channel.
    """
    step = -(-max(images.shape[1:3]) // LONGEST_SIDE)
    images = images[:, ::step, ::step].astype(float)
    if limits is None:
        if images.ndim == 4:
            images = np.take_along_axis(images, np.abs(images).argmax(3, keepdims=True), 3)[..., 0]
        levels = 0.5 + images / (2 * np.abs(images).max((1, 2), keepdims=True) + 1e-300)
    else:
        if images.ndim == 4:
            images = images[..., :3] if images.shape[3] in (3, 4) else images.mean(3)
        levels = (images - limits[0]) / (limits[1] - limits[0] or 1)
    data = np.rint(254 * levels.clip(0, 1)).astype(np.uint8).tobytes()
    return {"shape": list(levels.shape), "data": base64.b64encode(zlib.compress(data, 1)).decode()}


def restore(stored: Stored) -> NDArray[np.float64]:
    """Stored images, from 0 to 1."""
    levels = np.frombuffer(zlib.decompress(base64.b64decode(stored["data"])), np.uint8)
    return levels.reshape(stored["shape"]) / 254
