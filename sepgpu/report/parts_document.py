"""The JSON document of a parts analysis: how it is built, and how to find things in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sepgpu.engine import thumbnails
from sepgpu.report import envelope
from sepgpu.report.envelope import Document

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.engine.parts.analysis import Result, Settings
    from sepgpu.engine.parts.cuts import Cut

MOST_CUTS = 5  # beyond this many, not every cut is shown in detail
METHOD_NAMES = {
    "linear": "PCA, linear map",
    "kernel-pca": "kernel PCA, linear map",
    "umap": "UMAP, linear map",
    "mlp": "PCA, neural network",
}


def build(
    data: Dataset,
    sample: str,
    cuts: Sequence[Cut],
    settings: Settings,
    device: Any,
    seconds: float,
    results: list[Result],
) -> Document:
    """`sample` says how the rows were chosen: essay, listed, drawn or all."""
    device_name = "cpu" if device.platform == "cpu" else f"cuda ({device.device_kind})"
    return envelope.build("parts", data, device_name, seconds) | {
        "sample": sample,
        "image_shape": list(cuts[0].first.shape),
        "components": settings.components,
        "resamples": settings.resamples,
        "seed": settings.seed,
        "cuts": [
            {
                "name": cut.name,
                "parts": list(cut.parts),
                "angle": cut.angle,
                "mask": thumbnails.store(cut.first[None], (0, 1)),
            }
            for cut in cuts
        ],
        "results": results,
    }


def classes(document: Document) -> list[str]:
    return list(dict.fromkeys(result["class"] for result in document["results"]))


def pictured(document: Document) -> list[str]:
    """The classes that figures show."""
    return list(dict.fromkeys(r["class"] for r in document["results"] if "pictures" in r))


def select(document: Document, cut: str | None = None, label: str | None = None) -> list[Result]:
    return [
        r for r in document["results"] if cut in (None, r["cut"]) and label in (None, r["class"])
    ]
