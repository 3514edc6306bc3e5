"""The results of a parts analysis as the JSON document that its tables and figures show."""

from collections.abc import Sequence
from typing import Any

from sepgpu.data.dataset import Dataset
from sepgpu.documents import envelope, thumbnails
from sepgpu.documents.usage import Usage
from sepgpu.parts.analysis import Recipe
from sepgpu.parts.cuts import Cut
from sepgpu.parts.schema import CutEntry, Dependence, PartsDocument, StyledClass


def build(
    data: Dataset,
    sample: str,
    cuts: Sequence[Cut],
    recipe: Recipe,
    device: Any,
    seconds: float,
    results: list[Dependence],
    styles: list[StyledClass],
) -> PartsDocument:
    usage = Usage() if device.platform == "cpu" else Usage(f"cuda ({device.device_kind})", on_gpu=1)
    return PartsDocument(
        **envelope.fields("parts", data, usage, seconds),
        sample=sample,
        image_shape=list(cuts[0].first.shape),
        components=recipe.components,
        resamples=recipe.resamples,
        seed=recipe.seed,
        cuts=[_entry(cut) for cut in cuts],
        results=results,
        styles=styles,
    )


def _entry(cut: Cut) -> CutEntry:
    angle = None if cut.angle is None else float(cut.angle)
    return CutEntry(cut.name, cut.parts, angle, thumbnails.store(cut.first[None], (0, 1)))
