"""The analysis of every class under every cut, and the numbers that it reports."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix
from sepgpu.errors import InputError
from sepgpu.kernels.device import cores
from sepgpu.parts import fitting, inference, models, packing, pictures
from sepgpu.parts.cuts import Cut
from sepgpu.parts.kernels.scope import computing_on, one_blas_thread
from sepgpu.parts.schema import Dependence, Sweep

HELD_OUT_ONE_IN = 10
SWEEP, LONGEST_SWEEP = 20, 100
MOST_STYLES = 10


@dataclass(frozen=True)
class Recipe:
    """`sweep` is the largest k of the scree plots and sweeps; `methods` join the linear one.

    `styles` is the number of styles to sort each class into, or 0.
    """

    components: int = 5
    sweep: int = SWEEP
    resamples: int = 0
    methods: tuple[str, ...] = ()
    seed: int = 0
    pictures: bool = False
    styles: int = 0

    def __post_init__(self) -> None:
        for name, least in (("components", 1), ("sweep", 0), ("resamples", 0), ("seed", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name} must be a whole number of at least {least}, not {value}")
        if self.sweep > LONGEST_SWEEP:
            raise InputError(f"sweep must be at most {LONGEST_SWEEP}, not {self.sweep}")
        if 0 < self.resamples < inference.FEWEST_RESAMPLES:
            raise InputError("one resample gives no interval: ask for more, such as 200")
        for method in self.methods:
            models.require(method)
        if not isinstance(self.styles, Integral) or self.styles not in (
            0,
            *range(2, MOST_STYLES + 1),
        ):
            raise InputError(f"styles must be from 2 to {MOST_STYLES}, not {self.styles}")

    @property
    def fewest_images(self) -> int:
        """Of a class, with its held-out tenth."""
        fitted = fitting.fewest_images(self.components)
        return max(HELD_OUT_ONE_IN, fitted + (fitted - 1) // (HELD_OUT_ONE_IN - 1))

    def pictured(self, labels: Iterable[str]) -> set[str]:
        """The classes whose pictures are kept."""
        return set(islice(labels, pictures.MOST_CLASSES if self.pictures else 0))


def analyse(
    matrix: Matrix,
    classes: Mapping[str, Index],
    cuts: Sequence[Cut],
    recipe: Recipe,
    device: Any,
    advance: Callable[[int], None] = lambda count: None,
    pictured: Collection[str] | None = None,
) -> list[Dependence]:
    """One result for each cut and class. `classes` maps a label to its rows, in order.

    `pictured` names the classes whose pictures are kept, in place of the recipe's choice.
    """
    k, fewest = recipe.components, recipe.fewest_images
    depth = max(k, recipe.sweep)
    pictured = recipe.pictured(classes) if pictured is None else pictured

    def survey(label: str) -> packing.Group:
        rows = classes[label]
        if len(rows) < fewest:
            raise InputError(
                f"class {label}: too few images ({len(rows)}) for {k} components and a held-out "
                f"tenth: give at least {fewest}, or ask for fewer components"
            )
        group = packing.Group.survey(label, matrix, rows, len(rows) // HELD_OUT_ONE_IN)
        fitting.require_enough(group, cuts, k)
        return group

    def describe(fitted: fitting.Fitted, padding: packing.Padding) -> Dependence:
        result = _measure(fitted)
        if recipe.resamples:
            count, seed = recipe.resamples, recipe.seed
            inferred = inference.infer(fitted, padding, count, seed, device.platform)
            result.interval, result.p_value, result.null_95 = inferred
        if recipe.methods:
            rows = padding.train
            result.methods = {
                name: models.score(models.build(name, fitted, rows, recipe.seed), fitted)
                for name in dict.fromkeys(("linear", *recipe.methods))
            }
        if fitted.group.label in pictured:
            result.pictures = pictures.of(fitted)
        advance(1)
        return result

    def run(batch: tuple[packing.Padding, list[packing.Group]]) -> list[Dependence]:
        with computing_on(device):
            fits = fitting.fit_batch(*batch, cuts, k, recipe.sweep)
            return [describe(fitted, batch[0]) for own in fits for fitted in own]

    # The cores take a batch each, but UMAP's Numba code must not run in two threads at once.
    most_workers = 2 if device.platform == "gpu" else 8
    workers = 1 if "umap" in recipe.methods else min(cores(), most_workers)
    pool, interrupted = ThreadPoolExecutor(workers), False
    try:
        with one_blas_thread():
            groups = list(pool.map(survey, classes))
            batches = packing.plan(groups, cuts, depth, device.platform)
            results = chain.from_iterable(pool.map(run, batches))
            found = {(result.cut, result.label): result for result in results}
    except KeyboardInterrupt:  # a batch may take minutes, so the busy workers are left behind
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)
    return [found[cut.name, label] for cut in cuts for label in classes]


def _measure(fitted: fitting.Fitted) -> Dependence:
    group, k, whole, scores = fitted.group, fitted.k, fitted.whole, fitted.scores
    sizes = min(fitted.rank, (group.trained - 1) // 2, len(whole.weights) - 1)
    shares = np.maximum(whole.variances, 0) / whole.total[:, None]
    weights = whole.weights[-1, :, 0, :k]
    r2 = scores.gains / scores.squares
    assert group.label is not None
    sweep = Sweep(
        correlation=whole.correlations[:sizes, 0].tolist(),
        held_out_correlation=models.correlations(scores.moments[:sizes, 0], group.held_out),
        r2=r2[:sizes].tolist(),
        # At k = 1 the variate is the first score. Scores are uncorrelated and the weights have
        # unit length, so its correlation with a later variate is that variate's first weight.
        stability=np.abs(whole.weights[:sizes, :, 0, 0]).mean(1).tolist(),
    )
    first_ties, second_ties = (_near_ties(own, len(group.rows)) for own in whole.spectrum)
    return Dependence(
        cut=fitted.cut.name,
        label=group.label,
        images=len(group.rows),
        held_out=group.held_out,
        explained=_by_part(shares[:, :k].sum(1)),
        correlations=whole.correlations[-1, :k].tolist(),
        weights=_by_part(weights),
        abs_weights=_by_part(np.abs(weights)),
        r2=float(r2[-1]),
        held_out_correlations=models.correlations(scores.moments[-1, :k], group.held_out),
        near_ties=(first_ties, second_ties),
        spectrum=_by_part(shares),
        sweep=sweep,
    )


def _by_part(values: NDArray[np.float64]) -> tuple[Any, Any]:
    first, second = values.tolist()
    return first, second


def _near_ties(variances: NDArray[np.float64], images: int) -> list[int]:
    """Each j, from 1, whose variance is within a standard error of the next one's.

    For normal data an eigenvalue's standard error is about itself times sqrt(2 / n).
    """
    close = -np.diff(variances) < variances[:-1] * np.sqrt(2 / images)
    return (np.flatnonzero(close) + 1).tolist()
