"""The folder of `parts --out`, which holds one run's figures beside whatever else is there."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from sepgpu.files import WriteError
from sepgpu.parts.schema import PartsDocument

_MARK = "sepgpu figure"  # the key, in a PNG's text, of the name that we gave the file
_FIGURE_NAME = re.compile(
    r"""(
        samples | cuts | scree | correlations | sweep | angles | methods | styles-\d{2,}
        | heat-maps-k\d+
        | (eigen-images|weights|reconstructions)-\d{2,}(-[a-z0-9-]*)?
        | class-\d{2,}-([a-z0-9-]*-)?(patterns|reconstructions)
    )\.png""",
    re.VERBOSE | re.IGNORECASE,
)


def is_figure_name(name: str) -> bool:
    """Whether some run could give a figure this name."""
    return _FIGURE_NAME.fullmatch(name) is not None


def drawn(document: PartsDocument) -> Iterator[tuple[str, bytes]]:
    """Every figure's file: its name, and its content, which is marked with that name."""
    from sepgpu.parts import drawing, figures

    by_class = (figures.of_class(document, label) for label in document.pictured)
    for plate in chain(figures.overall(document), figures.of_styles(document), *by_class):
        name = f"{plate.name}.png"
        yield name, drawing.png(plate.figure, {_MARK: name})


def remove_earlier(folder: Path, current: set[str]) -> list[str]:
    """Delete our figures that are not `current`, and return the other files named like figures.

    A figure that the user has renamed or copied no longer bears the name in its mark, and stays.
    """
    strangers = []
    for path in sorted(folder.glob("*.png")):
        if path.name in current or not is_figure_name(path.name):
            continue
        mark = _mark(path)
        if mark is None:
            strangers.append(path.name)
        elif mark == path.name:
            _remove(path)
    return strangers


def _mark(path: Path) -> str | None:
    from PIL import Image

    if not path.is_file():
        return None
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get(_MARK)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"cannot remove {path}, an earlier figure: {error.strerror}") from None
