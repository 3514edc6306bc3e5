"""Writes the files in this folder, when run in it. It needs `datasets`."""

import datasets
import numpy as np
from PIL import Image

label = datasets.ClassLabel(names=["pos", "neg"])
features = {
    "image": datasets.Image(),
    "grid": datasets.Array2D((2, 2), "uint8"),
    "tags": datasets.List(label),
    "label": label,
}
for split, start, labels in ("train", 0, [0, 1, 1]), ("test", 12, [1, 0, -1]):
    grids = np.arange(start, start + 12, dtype="u1").reshape(3, 2, 2)
    columns = {
        "image": list(map(Image.fromarray, grids)),
        "grid": grids,
        "tags": [[0], [0, 1], []],
        "label": labels,
    }
    rows = datasets.Dataset.from_dict(columns, datasets.Features(features))
    rows.to_parquet(f"data/{split}-00000-of-00001.parquet")
