"""Arrays of any library, on any device, as NumPy or SciPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sepgpu.errors import InputError


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_from(value: Any, *libraries: str) -> bool:
    return any(_library(kind) in libraries for kind in type(value).__mro__)


def is_frame(value: Any) -> bool:
    return _is_from(value, "pandas", "polars", "pyarrow")


def is_hugging_face(value: Any) -> bool:
    """Whether it is a data set of Hugging Face's, or a dictionary of them."""
    return _is_from(value, "datasets") and hasattr(value, "with_format")


def is_tensor(value: Any) -> bool:
    """Whether it is an array of a library that may keep it on a device."""
    return hasattr(value, "__dlpack__") and hasattr(value, "ndim") and not _is_from(value, "numpy")


def unpacked(value: Any) -> Any:
    """A list of tensors as one of NumPy arrays, and a Hugging Face column as a list."""
    if _is_from(value, "datasets") and isinstance(value, Sequence):
        value = value[:]
    if isinstance(value, list | tuple) and value and is_tensor(value[0]):
        return [on_host(item, "a row")[()] for item in value]
    return value


def _from_torch(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()  # NumPy lacks bfloat16 and the like, all exact in float32
    if "sparse" not in str(tensor.layout):
        return tensor
    from scipy.sparse import coo_array

    entries = tensor.to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), tensor.shape)


def on_host(value: Any, what: str) -> Any:
    """A NumPy array (masked only if something is) or a SciPy sparse one, with nothing rounded."""
    value = unpacked(value)
    library = _library(type(value))
    if library in ("cupy", "cupyx"):
        value = value.get()
    elif _is_from(value, "torch") and hasattr(value, "detach"):
        value = _from_torch(value)
    elif library == "tensorflow" and hasattr(value, "dense_shape"):
        from scipy.sparse import coo_array

        places, shape = tuple(np.asarray(value.indices).T), tuple(np.asarray(value.dense_shape))
        value = coo_array((np.asarray(value.values), places), shape)
    masked = isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False))
    if masked or hasattr(value, "tocsr"):
        return value
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        if isinstance(value, list | tuple):
            sizes = [len(row) if hasattr(row, "__len__") else 1 for row in value]
            uneven = [row for row, size in enumerate(sizes) if size != sizes[0]]
            if uneven:
                row = uneven[0]
                raise InputError(
                    f"row {row} of {what} has {sizes[row]} values, and row 0 has {sizes[0]}: "
                    "make the rows the same length"
                ) from None
        reason = " ".join(str(error).split())
        raise InputError(f"{what} is not a rectangular array: {reason}") from None
    if isinstance(value, list | tuple) and array.size:
        # NumPy rounds long integers that stand beside floats, and writes NaN beside text as text.
        kind = array.dtype.kind
        if kind in "US" or (kind == "f" and (np.abs(array) >= 1e15).any()):
            return np.array(value, object)
    if array.dtype.type.__module__ == "ml_dtypes":  # bfloat16 and the like, all exact in float32
        return array.astype(np.float32)
    return array
