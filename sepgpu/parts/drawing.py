"""The parts figures' common look: sheets of small images, panels of plots, and safe text."""

import io
from collections.abc import Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from numpy.typing import NDArray

from sepgpu.documents.words import plain

BLUE, ORANGE, GREEN, PINK, GREY = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#666666"
SIGNED = "RdBu_r"  # ColorBrewer's: safe for colour-blind readers, and as dark at both ends
DPI = 200
# In dots: an image's longer side, its least, and the space between.
CELL, THINNEST, GAP = 168, 40, 14
LONGEST_LABEL = 22
MARKERS = "os^vDPX*<>"

Image = NDArray[np.float64]
Masks = Image | list[Image | None] | None


@cache
def has_glyph(character: str) -> bool:
    fonts = (get_font(findfont(FontProperties(weight=weight))) for weight in ("normal", "bold"))
    return all(font.get_char_index(ord(character)) for font in fonts)


def text(label: str) -> str:
    """Users' text, shortened, with escapes for what the font lacks, and nothing for matplotlib."""
    label = "".join(
        c if has_glyph(c) else c.encode("unicode_escape").decode() for c in plain(label)
    )
    label = label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"
    return " " * label.startswith("_") + label.replace("$", r"\$")


def png(figure: Figure, notes: dict[str, str] | None = None) -> bytes:
    """The figure as a PNG file, with `notes` in its text."""
    buffer = io.BytesIO()
    # "tight" draws everything once more, which only a figure with a layout to settle needs.
    box = "tight" if figure.get_layout_engine() else figure.get_tightbbox().padded(0.1)
    figure.savefig(buffer, format="png", dpi=DPI, bbox_inches=box, metadata=notes)
    return buffer.getvalue()


def photo(image: Image) -> Image:
    """A grey or colour image, from 0 to 1, as RGB."""
    return image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)


def signed(image: Image) -> Image:
    """Weights, with zero at 0.5, from blue through white to red."""
    return colormaps[SIGNED](image)[..., :3]


def tinted(image: Image, mask: Image) -> Image:
    """The first part washed with blue, and the second with orange."""
    wash = np.where(photo(mask) > 0.5, to_rgb(BLUE), to_rgb(ORANGE))
    return 0.55 * photo(image) + 0.45 * wash


def sheet(
    title: str,
    columns: Sequence[str],
    rows: Sequence[tuple[str, Sequence[Image | None], Masks]],
    scale: bool = False,
) -> Figure:
    """A grid of RGB images. A row is its name, its images and any mask whose edge to draw.

    A list of masks gives each image its own.
    """
    shape = np.array(next(image for image in rows[0][1] if image is not None).shape[:2])
    down, across = np.maximum(CELL * (1 + (len(columns) < 5)) * shape // shape.max(), THINNEST)
    enlarge = np.ix_(np.arange(down) * shape[0] // down, np.arange(across) * shape[1] // across)
    canvas = np.full((len(rows), down + GAP, len(columns), across + GAP, 3), 255, np.uint8)

    def edge_of(mask: Image | None) -> NDArray[np.bool_] | None:
        return None if mask is None else _edge(photo(mask).mean(2)[enlarge] > 0.5)

    for i, (_, images, masks) in enumerate(rows):
        edges = map(edge_of, masks) if isinstance(masks, list) else repeat(edge_of(masks))
        for j, (image, edge) in enumerate(zip(images, edges, strict=False)):
            if image is not None:
                cell = canvas[i, :down, j, :across]
                cell[:] = np.rint(255 * image).astype(np.uint8)[enlarge]
                if edge is not None:
                    cell[edge] = 255 * np.array(to_rgb(GREY if scale else ORANGE))
    size = len(columns) * (across + GAP) / DPI, len(rows) * (down + GAP) / DPI
    figure = Figure(size, DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(canvas.reshape(len(rows) * (down + GAP), -1, 3), interpolation="nearest")
    labels = [text(name) for name in columns]
    slant: dict[str, Any] = {}
    if max(map(len, labels)) > across / 15:
        slant = {"rotation": 35, "ha": "left", "rotation_mode": "anchor"}
    axes.xaxis.tick_top()
    axes.set_xticks(np.arange(len(columns)) * (across + GAP) + across / 2, labels, **slant)
    axes.set_yticks(np.arange(len(rows)) * (down + GAP) + down / 2, [row[0] for row in rows])
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", pad=8)
    if scale:
        tall = min(1.8, size[1] - GAP / DPI) / size[1]
        place = figure.add_axes((1 + 0.08 / size[0], 1 - tall, 0.11 / size[0], tall))
        bar = figure.colorbar(ScalarMappable(Normalize(-1, 1), SIGNED), place, ticks=[-1, 0, 1])
        bar.set_label("relative weight" if tall * size[1] > 1 else "weight", fontsize=9)
        place.tick_params(labelsize=8)
    return figure


def panels(
    title: str, names: Sequence[str], x: str, y: str, size: tuple[float, float], most: int = 4
) -> tuple[Figure, list[Any]]:
    """Plots of `size` inches with shared scales, at most `most` in a row."""
    lines = -(-len(names) // most)
    across = -(-len(names) // lines)
    figure = Figure((max(size[0] * across + 0.7, 5.5), size[1] * lines + 0.6), layout="constrained")
    grid = figure.subplots(lines, across, sharex=True, sharey=True, squeeze=False).ravel()
    for unused in grid[len(names) :]:
        unused.remove()
    for i, (axes, name) in enumerate(zip(grid, names, strict=False)):
        lowest = i + across >= len(names)
        axes.set_title(name, fontsize=10)
        axes.set(xlabel=x if lowest else "", ylabel="" if i % across else y, axisbelow=True)
        axes.tick_params(labelsize=9, labelbottom=lowest)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e5e5e5", linewidth=0.6)
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold")
    return figure, list(grid[: len(names)])


def legend(figure: Figure, axes: Any, title: str | None = None) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        handles,
        labels,
        title=title,
        loc="outside right center",
        ncols=-(-len(labels) // 12),
        frameon=False,
        fontsize=9,
        labelspacing=0.3,
    )


def line_style(index: int) -> dict[str, Any]:
    """Marker and dashes tell 20 classes apart without their colours."""
    return {
        "color": colormaps["tab10"](index % 10),
        "linestyle": "--" if index >= 10 else "-",
        "linewidth": 1,
        "marker": MARKERS[index % 10],
        "markersize": 4.5,
        "markerfacecolor": "white" if index >= 10 else None,
    }


def _edge(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The dots on either side of the boundary between the parts."""
    return np.any(np.gradient(mask.astype(float)), axis=0)
