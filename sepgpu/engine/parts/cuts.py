"""Ways to cut an image in two."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.errors import InputError

PART_NAMES = {
    "top-bottom": ("top", "bottom"),
    "left-right": ("left", "right"),
    "diagonal": ("upper right", "lower left"),
    "anti-diagonal": ("upper left", "lower right"),
    "centre-surround": ("centre", "surround"),
    "bottom-top": ("bottom", "top"),
    "right-left": ("right", "left"),
}
DEFAULT = ("top-bottom", "left-right")
SWEEP_ANGLES = 12


@dataclass(frozen=True, eq=False)
class Cut:
    """`first`, shaped like an image, marks the part that is given. The rest is predicted."""

    name: str
    first: NDArray[np.bool_]
    parts: tuple[str, str] = ("first", "second")
    angle: float | None = None


def image_shape(shape: Sequence[int] | None, columns: int) -> tuple[int, ...]:
    """Check (height, width[, channels]), where one may be -1. `None` stands for a square."""
    if shape is None:
        if math.isqrt(columns) ** 2 != columns:
            raise InputError(
                f"rows of {columns} numbers are not square images: give --shape HxW[xC], "
                "or image_shape in Python"
            )
        return (math.isqrt(columns),) * 2
    try:
        if len(shape) in (2, 3) and min(shape) >= -1:
            return np.empty(columns, bool).reshape(shape).shape
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"the shape {shape} does not fit rows of {columns} numbers: "
        "give height, width and any channels, whose product is that"
    )


def expand(specs: Iterable[Any], shape: tuple[int, ...]) -> list[Cut]:
    """The cuts that `specs` name, each once. `all` and `sweep[:N]` stand for several."""
    cuts: dict[str, Cut] = {}
    for spec in specs:
        kind, _, count = spec.partition(":") if isinstance(spec, str) else ("", "", "")
        several = [spec]
        if kind == "all" and not count:
            several = list(PART_NAMES)[:5]
        elif kind == "sweep":
            if count and not (count.isdecimal() and 2 <= int(count) <= 180):
                raise InputError(f"bad cut {spec!r}: give 2 to 180 angles, as in sweep:12")
            angles = np.linspace(0, 180, int(count or SWEEP_ANGLES), endpoint=False)
            several = [f"angle:{angle:g}" for angle in angles]
        for cut in (make(one, shape) for one in several):
            if not np.array_equal(cuts.setdefault(cut.name, cut).first, cut.first):
                raise InputError(f"two masks are called {cut.name}: save them under two names")
    return list(cuts.values())


def make(spec: Any, shape: tuple[int, ...]) -> Cut:
    """One cut, from a name, `angle:DEGREES`, a mask file or a mask."""
    height, width = shape[:2]
    down, across = np.indices((height, width)) - (np.array([height, width])[:, None, None] - 1) / 2
    y, x = down / height, across / width
    name, angle = "mask", None
    if not isinstance(spec, str | Path):
        first = _checked(np.asarray(spec), shape, "the mask")
    elif (name := str(spec).replace("center-surround", "centre-surround")) in PART_NAMES:
        sides = (y, x, y - x, y + x, np.hypot(y, x) - 0.25, -y, -x)
        first = dict(zip(PART_NAMES, sides, strict=True))[name] < -1e-12
    elif name.startswith("angle:"):
        angle = _degrees(name)
        first = (
            down * math.cos(math.radians(angle)) + across * math.sin(math.radians(angle)) < -1e-9
        )
    elif (path := Path(spec)).is_file():
        name, first = path.name, _checked(_read_mask(path), shape, f"the mask {path}")
    else:
        raise InputError(
            f"unknown cut {name!r}: choose from {', '.join(PART_NAMES)}, all, angle:DEGREES, "
            "sweep[:N], or name a mask file"
        )
    if first.all() or not first.any():
        raise InputError(
            f"the cut {name} leaves one part of a {height}×{width} image empty: choose another cut"
        )
    first = np.broadcast_to(first if first.ndim == len(shape) else first[..., None], shape)
    return Cut(name, first, PART_NAMES.get(name, ("first", "second")), angle)


def _degrees(spec: str) -> float:
    try:
        if math.isfinite(angle := float(spec.removeprefix("angle:"))):
            return angle
    except ValueError:
        pass
    raise InputError(f"bad cut {spec!r}: give degrees, as in angle:30")


def _read_mask(path: Path) -> NDArray[Any]:
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        if path.suffix.lower() in (".csv", ".txt"):
            lines = path.read_text("utf-8-sig").replace(",", " ").splitlines()
            return np.array([line.split() for line in lines if line.strip()], float)
        from PIL import Image

        with Image.open(path) as image:
            grey = np.asarray(image.convert("L"))
        return grey > grey.max() / 2
    except (OSError, ValueError, EOFError):
        raise InputError(
            f"cannot read the mask {path}: give a .npy array, a .csv or .txt grid, or a picture"
        ) from None


def _checked(mask: NDArray[Any], shape: tuple[int, ...], what: str) -> NDArray[np.bool_]:
    if mask.shape not in (shape, shape[:2]):
        raise InputError(f"{what} has shape {mask.shape}: the images need {shape[:2]}")
    if mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1, 255)).all():
        raise InputError(f"{what} must hold 1 on the first part and 0 on the second")
    return mask != 0
