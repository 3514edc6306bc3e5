"""The JSON document of a parts analysis, from which every table and figure is drawn."""

from collections.abc import Sequence
from typing import Any

from sepgpu.data.dataset import Dataset
from sepgpu.engine.parts import pictures
from sepgpu.engine.parts.analysis import Result, Settings
from sepgpu.engine.parts.cuts import Cut


def document(
    data: Dataset,
    sample: str,
    cuts: Sequence[Cut],
    settings: Settings,
    device: Any,
    seconds: float,
    results: list[Result],
) -> dict[str, Any]:
    """`sample` says how the rows were chosen: essay, listed, drawn or all."""
    return {
        "format": 1,
        "command": "parts",
        "data": {"name": data.name, "rows": len(data.codes), "fingerprint": data.fingerprint},
        "device": "cpu" if device.platform == "cpu" else "cuda",
        "seconds": seconds,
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
                "mask": pictures.store(cut.first[None], (0, 1)),
            }
            for cut in cuts
        ],
        "results": results,
    }
