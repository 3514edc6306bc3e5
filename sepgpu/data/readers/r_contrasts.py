"""The contrasts that `contrasts(f) <- ...` stores with an R factor."""

import numpy as np

from sepgpu.data.readers.r_objects import Kind, RObject
from sepgpu.data.tables.columns import Contrasts


def of(factor: RObject, levels: list[str]) -> Contrasts | None:
    """R keeps a matrix, or the name of the function that makes it. None means R's default."""
    if (stored := factor.attributes.get("contrasts")) is None:
        return None
    count, names = len(levels), []
    if stored.kind != Kind.CHARACTER:
        columns = np.reshape(stored.values, (-1, count))
        names = [axis.values for axis in stored.attribute("dimnames")][1:]
    elif stored.values[0] == "contr.poly":
        axes, triangle = np.linalg.qr(np.vander(np.linspace(-1, 1, count), increasing=True))
        columns = (axes * np.sign(triangle.diagonal())).T[1:]
    elif stored.values[0] == "contr.sum":
        columns = np.column_stack([np.eye(count - 1), -np.ones(count - 1)])
    elif stored.values[0] == "contr.helmert":
        columns = (np.diag(np.arange(count)) - np.tri(count, k=-1))[1:]
    else:
        kept = slice(-1) if stored.values[0] == "contr.SAS" else slice(1, None)
        columns, names = np.eye(count)[kept], [levels[kept]]
    named = names[0] if names and len(names[0]) else map(str, range(1, len(columns) + 1))
    return {
        name: dict(zip(levels, column, strict=True))
        for name, column in zip(named, columns.tolist(), strict=True)
    }
