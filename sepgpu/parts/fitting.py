"""Run the linear analysis on a batch of classes, and check what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from sepgpu.parts.cuts import Cut
from sepgpu.parts.kernels import linear
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.packing import Group, Padding, starting_vectors


@dataclass(frozen=True, eq=False)
class Fitted:
    """One class under one cut, as NumPy arrays in the group's units. See `linear.Fit`."""

    group: Group
    cut: Cut
    k: int
    whole: Any
    training: Any
    scores: Any

    @property
    def rank(self) -> int:
        """How many of the computed components are real, in both parts and both fits."""
        return int(self._ranks().min())

    def check(self) -> None:
        for part, rank in zip(self.cut.parts, self._ranks(), strict=True):
            place = f"the {part} part of the cut {self.cut.name}"
            if rank == 0:
                raise self.group.error(f"{place} is the same in every fitted image: cut elsewhere")
            if rank < self.k:
                raise self.group.error(
                    f"{place} has rank {rank}, too low for {self.k} components: "
                    f"ask for at most {rank}"
                )
        if self.group.held_out and not self.scores.squares > 0:
            raise self.group.error(
                f"the held-out {self.cut.parts[1]} parts all equal the training mean, so R² is "
                "undefined: use other images"
            )

    def in_pixels(self, live: NDArray[Any]) -> NDArray[np.float64]:
        """Spread (..., live columns and padding) over the whole image, with zeros elsewhere."""
        full = np.zeros((*live.shape[:-1], self.cut.first.size))
        full[..., self.group.live] = live[..., : len(self.group.live)]
        return full

    def _ranks(self) -> NDArray[np.intp]:
        both = np.stack([self.whole.variances, self.training.variances])
        # A part that varies only in held-out rows leaves the training fit nothing but rounding.
        first = np.maximum(both[..., :1], tol.RANK_FLOOR * np.abs(both[0, :, :1]))
        return (both > tol.RANK_FLOOR * first).sum(2).min(0)


def require_enough(group: Group, cuts: Sequence[Cut], k: int) -> None:
    """Refuse what can be seen to fail before any fit."""
    for cut in cuts:
        for part, own in zip(cut.parts, group.columns(cut), strict=True):
            place = f"the {part} part of the cut {cut.name}"
            if not len(own):
                raise group.error(f"{place} is blank, the same in every image: cut elsewhere")
            if len(own) < k:
                raise group.error(
                    f"{place} varies in {len(own)} pixels, so its rank is too low for {k} "
                    f"components: ask for at most {len(own)}"
                )


def fewest_images(k: int) -> int:
    """With fewer, two sets of k scores share a direction, and correlate perfectly by necessity."""
    return 2 * k + 1


def fit_batch(
    padding: Padding, groups: Sequence[Group], cuts: Sequence[Cut], k: int, sweep: int
) -> list[list[Fitted]]:
    """Each group's fits, cut by cut, with `k` components and with each number up to `sweep`."""
    length = padding.train + padding.test if padding.route == "images" else padding.part
    start = starting_vectors(padding.block, length, np.float64)
    fits: list[list[Fitted]] = [[] for _ in groups]
    for first in range(0, len(cuts), padding.cuts):
        some = cuts[first : first + padding.cuts]
        for dtype in (np.float32, np.float64):
            batch = jax.device_put(padding.pack(groups, some, dtype))
            fit, scores = jax.device_get(linear.fit(batch, start, k, sweep, padding.route))
            if (fit.error <= tol.ACCURACY).all():
                break
        for i, j in np.ndindex(len(groups), len(some)):
            whole, training = (linear.Fit(*(array[i, j, f] for array in fit)) for f in (0, -1))
            held_out = linear.Scores(*(array[i, j] for array in scores))
            fits[i].append(Fitted(groups[i], some[j], k, whole, training, held_out))
            fits[i][-1].check()
    return fits
