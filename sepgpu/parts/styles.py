"""Writing styles within each class, and the analysis repeated on each style's images alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index, Matrix, chunks
from sepgpu.documents import thumbnails
from sepgpu.errors import InputError
from sepgpu.parts import analysis, clustering
from sepgpu.parts.cuts import Cut
from sepgpu.parts.packing import Group
from sepgpu.parts.schema import Dependence, Style, StyledClass, StyleResult

EXAMPLES = 4


def find(
    data: Dataset,
    classes: Mapping[str, Index],
    cuts: Sequence[Cut],
    recipe: analysis.Recipe,
    device: Any,
) -> list[StyledClass]:
    """The styles of classes that `analysis.analyse` has accepted."""
    pictured, shape = recipe.pictured(classes), cuts[0].first.shape
    found, styles, members = [], dict[str, Style](), dict[str, Index]()
    for label, rows in classes.items():
        sorting = clustering.cluster(
            Group.survey(label, data.matrix, rows, 0), recipe.styles, recipe.seed
        )
        found.append(StyledClass(label, sorting.silhouette, []))
        for number in np.unique(sorting.styles).tolist():
            own, name = sorting.styles == number, f"{label}, style {number + 1}"
            style = styles[name] = Style(data.source_rows(rows[own]), [])
            members[name] = rows[own]
            if label in pictured:
                style.pictures = _pictures(data.matrix, rows[own], sorting.typical[own], shape)
            found[-1].styles.append(style)

    analyse = partial(
        analysis.analyse,
        data.matrix,
        cuts=cuts,
        recipe=replace(recipe, sweep=0, methods=()),
        device=device,
        pictured={name for name, style in styles.items() if style.pictures},
    )
    results, refusals = _wherever_possible(analyse, members, recipe.fewest_images)
    for result in results:
        styles[result.label].results.append(_brief(result))
    for name, reason in refusals.items():
        styles[name].reason = reason
    return found


def _wherever_possible(
    analyse: Callable[[Mapping[str, Index]], list[Dependence]],
    members: Mapping[str, Index],
    fewest: int,
) -> tuple[list[Dependence], dict[str, str]]:
    """The results, and why some styles have none. One odd style must not end the run."""
    enough = {name: rows for name, rows in members.items() if len(rows) >= fewest}
    refusals = {name: f"too few images, under {fewest}" for name in members if name not in enough}
    try:
        return analyse(enough) if enough else [], refusals
    except InputError:
        results = []
    for name, rows in enough.items():
        try:
            results += analyse({name: rows})
        except InputError as error:
            refusals[name] = str(error).removeprefix(f"class {name}: ")
    return results, refusals


def _brief(result: Dependence) -> StyleResult:
    return StyleResult(
        cut=result.cut,
        correlations=result.correlations,
        held_out_correlations=result.held_out_correlations,
        r2=result.r2,
        interval=result.interval,
        p_value=result.p_value,
        heat=result.pictures.heat if result.pictures else None,
    )


def _pictures(
    matrix: Matrix, rows: Index, typical: NDArray[np.float64], shape: tuple[int, ...]
) -> thumbnails.Thumbnails:
    """The style's mean image, then its most typical images."""
    parts = chunks(len(rows), matrix.shape[1])
    mean = sum((matrix.dense(rows[part]) / len(rows)).sum(0, dtype=float) for part in parts)
    images = np.vstack([mean, matrix.dense(rows[np.argsort(-typical)[:EXAMPLES]])])
    return thumbnails.store(images.reshape(-1, *shape), (images.min(), images.max()))
