"""SciPy's sparse arrays, in the one form that a matrix holds."""

from typing import Any

import numpy as np

from sepgpu.data import subnormals
from sepgpu.errors import InputError


def canonical(values: Any) -> Any:
    """A CSR copy that stores each entry once. As in SciPy, repeated entries add up."""
    from scipy.sparse import csr_array

    if values.format == "csr" and values.has_canonical_format:
        return csr_array(values, copy=True)
    entries = values.tocoo()
    places = entries.row, entries.col

    def added(data: Any) -> Any:
        return csr_array((data, places), entries.shape)

    summed = added(entries.data)
    if summed.nnz == entries.nnz:
        return summed
    kind, bits = summed.dtype.kind, 8 * summed.dtype.itemsize
    if kind == "f":
        if subnormals.flushed() and subnormals.made_safe(entries.data) is not entries.data:
            raise InputError(
                "X repeats entries, and another library has set this process to take its "
                "smallest numbers for 0: scale them up"
            )
        given_infinite = added(~np.isfinite(entries.data)).data
        overflowed = ~np.isfinite(summed.data) & ~given_infinite
    elif kind in "iu":
        # A sum that wrapped round is off by a multiple of 2**bits, far more than floats are.
        rough = added(entries.data.astype(np.float64)).data
        overflowed = np.abs(rough - summed.data) > 2.0 ** (bits - 1)
    else:
        return summed
    if overflowed.any():
        entry = overflowed.argmax()
        row = np.searchsorted(summed.indptr, entry, "right") - 1
        raise InputError(
            f"row {row}, column {summed.indices[entry]} of X is stored more than once, and the sum "
            f"is too large for {summed.dtype}: use a wider type or a larger unit"
        )
    return summed


def toward_zero(values: Any) -> tuple[Any, Any]:
    """A CSR array less an `origin`, in float64, and that origin, (d,). No 0 is filled in.

    A column of one sign throughout, such as a time, is moved until it touches 0. Its sums of
    squares then keep their digits, as those of a centred dense column do.
    """
    from scipy.sparse import csr_array

    moved = csr_array(values, dtype=np.float64, copy=True)
    origin = np.zeros(moved.shape[1])
    full = np.flatnonzero(np.bincount(moved.indices, minlength=len(origin)) == moved.shape[0])
    if len(full):
        block = moved[:, full]
        origin[full] = np.clip(0, *(end.toarray().ravel() for end in (block.min(0), block.max(0))))
        moved.data -= origin[moved.indices]
        moved.eliminate_zeros()
    return moved, origin
