"""Ways to cut an image in two."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.errors import InputError
from sepgpu.parts.kernels import tolerances as tol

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
ALL = (*DEFAULT, "diagonal", "anti-diagonal", "centre-surround")
SWEEP_ANGLES = 12
COLOUR_CHANNELS = 4  # at most, as in RGBA


@dataclass(frozen=True, eq=False)
class Cut:
    """`first`, shaped like an image, marks the part that is given. The rest is predicted."""

    name: str
    first: NDArray[np.bool_]
    parts: tuple[str, str] = ("first", "second")
    angle: float | None = None


def image_shape(
    asked: Sequence[int] | None, columns: int, stored: Sequence[int] | None = None
) -> tuple[int, ...]:
    """(height, width[, channels]): as `asked`, where one may be -1, or as `stored`, or a square."""
    shape = _fitting(stored if asked is None else asked, columns)
    for own in (stored or (), shape):
        if len(own) == 3 and own[0] <= COLOUR_CHANNELS < own[2]:
            raise InputError(
                f"images of {'×'.join(map(str, own))} have their channels first: put them last, "
                f"with np.moveaxis(X.reshape(-1, {', '.join(map(str, own))}), 1, -1)"
            )
    return shape


def _fitting(shape: Sequence[int] | None, columns: int) -> tuple[int, ...]:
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
            several = list(ALL)
        elif kind == "sweep":
            if count and not (count.isdecimal() and 2 <= int(count) <= 180):
                raise InputError(f"bad cut {spec!r}: give 2 to 180 angles, as in sweep:12")
            angles = np.linspace(0, 180, int(count or SWEEP_ANGLES), endpoint=False)
            several = [f"angle:{angle:g}" for angle in angles]
        for cut in (make(one, shape, also=("all", "sweep[:N]")) for one in several):
            if not np.array_equal(cuts.setdefault(cut.name, cut).first, cut.first):
                raise InputError(f"two masks are called {cut.name}: save them under two names")
    return list(cuts.values())


def make(spec: Any, shape: tuple[int, ...], also: Sequence[str] = ()) -> Cut:
    """One cut, from a name, `angle:DEGREES`, a mask file or a mask.

    `also` names the caller's further choices, for messages.
    """
    height, width = shape[:2]
    down, across = np.indices((height, width)) - (np.array([height, width])[:, None, None] - 1) / 2
    y, x = down / height, across / width
    name, angle = "mask", None
    if not isinstance(spec, str | Path):
        first = _checked(np.asarray(spec), shape, "the mask")
    elif (name := str(spec).replace("center-surround", "centre-surround")) in PART_NAMES:
        sides = {
            "top-bottom": y,
            "bottom-top": -y,
            "left-right": x,
            "right-left": -x,
            "diagonal": y - x,
            "anti-diagonal": y + x,
            "centre-surround": np.hypot(y, x) - 0.25,
        }
        first = sides[name] < -tol.ON_THE_CUT
    elif name.startswith("angle:"):
        turn = math.radians(angle := _degrees(name))
        first = down * math.cos(turn) + across * math.sin(turn) < -tol.ON_THE_CUT
    elif (path := Path(spec)).is_file():
        name, first = path.name, _checked(_read_mask(path), shape, f"the mask {path}")
    else:
        several = not also and name.partition(":")[0] in ("all", "sweep")
        problem = (
            f"{name!r} is several cuts, and a fit takes one" if several else f"unknown cut {name!r}"
        )
        choices = ", ".join([*PART_NAMES, "angle:DEGREES", *also])
        raise InputError(f"{problem}: choose from {choices}, or name a mask file")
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
