"""What the JSON documents of `bench`, `check` and `parts` all begin with."""

from typing import Any

from sepgpu.bench import machine
from sepgpu.data.dataset import Dataset

FORMAT = 1

Document = dict[str, Any]


def build(command: str, dataset: Dataset, device_name: str, seconds: float) -> Document:
    """`device_name` begins with cpu or cuda."""
    return {
        "format": FORMAT,
        "command": command,
        "data": {
            "name": dataset.name,
            "rows": dataset.matrix.shape[0],
            "columns": dataset.matrix.shape[1],
            "fingerprint": dataset.fingerprint,
            "classes": list(dataset.classes),
            "notices": list(dataset.notices),
        },
        "device": device_name.split(maxsplit=1)[0].rstrip(","),
        "device_name": device_name,
        "seconds": round(seconds, 6),
        "machine": machine.describe(),
    }
