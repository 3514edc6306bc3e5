"""The pictures of one fit that the figures show."""

import numpy as np

from sepgpu.documents.thumbnails import store
from sepgpu.parts import models
from sepgpu.parts.fitting import Fitted
from sepgpu.parts.schema import Pictures

MOST_CLASSES = 20
EXAMPLES = 8


def of(fitted: Fitted) -> Pictures:
    """Held-out originals and their completions, eigen-images, and heat maps for 1 and k."""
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
    return Pictures(
        originals=store(originals.reshape(-1, *shape), limits),
        completed=store(completed.reshape(-1, *shape), limits),
        components=store(components[:EXAMPLES].reshape(-1, *shape)),
        heat=store(np.reshape(heat, (2, *shape))),
    )
