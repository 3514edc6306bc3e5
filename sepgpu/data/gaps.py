"""Rows with a missing value, which go only if the user says so."""

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.options import ReadingOptions
from sepgpu.errors import InputError


def complete_rows(
    incomplete: NDArray[np.bool_], options: ReadingOptions, first: str, fix: str = ""
) -> tuple[NDArray[np.intp], list[str]]:
    """The rows to keep, and a notice. `first` tells of one gap, and `fix` of another way out."""
    count = int(np.count_nonzero(incomplete))
    rows = "1 incomplete row" if count == 1 else f"{count:,} incomplete rows"
    if count == len(incomplete):
        raise InputError(f"{first}, and no row is complete: fill in the values{fix}")
    if not options.drop_missing:
        raise InputError(f"{first}: fill it in, or pass --drop-missing to drop {rows}{fix}")
    return np.flatnonzero(~incomplete), [f"Dropped {rows} of {len(incomplete):,}; {first}."]
