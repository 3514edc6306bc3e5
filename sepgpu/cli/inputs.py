"""The files that a command will read, so that no output lands on one."""

import os
from collections.abc import Iterator
from pathlib import Path

from sepgpu import files
from sepgpu.errors import InputError


def data_files(source: str | Path | None, *others: str | os.PathLike[str] | None) -> Iterator[Path]:
    """The files of a data source, where None is MNIST, and `others`, such as a file of labels.

    Some may not exist. A folder is not searched until its files are asked for.
    """
    yield from (Path(other) for other in others if other)
    for place in _places(source):
        yield place
        yield from _files_in(place) if _is_folder(place) else _beside(place)


def require_outside_images(folder: Path | None, source: str | None) -> None:
    """Refuse to put pictures in a folder of images, where the next run would take them as data."""
    if folder is None or source is None:
        return
    data, target = files.real(Path(source)), files.real(folder)
    if not _is_folder(data) or _idx_files(data):
        return
    homes = [data, *(files.real(entry) for entry in data.iterdir() if entry.is_dir())]
    if any(target.is_relative_to(home) for home in homes):
        raise InputError(
            f"cannot write {folder}: figures there would become part of {source}; "
            "name a folder outside it"
        )


def _places(source: str | Path | None) -> list[Path]:
    """Where a source may be. A name counts with each of its copies, whichever will be read."""
    from sepgpu.data import caches
    from sepgpu.data.named import keras

    if source in (None, "mnist"):
        copies = [cache / "mnist.npz" for cache in (caches.own_cache(), caches.keras_cache())]
        named = os.environ.get("SEPGPU_MNIST")
        return [*copies, files.expanded(Path(named))] if named else copies
    places = [files.expanded(Path(str(source)))]
    if source in keras.OFFERED:
        places.append(caches.keras_cache() / keras.OFFERED[str(source)])
    return places


def _beside(path: Path) -> list[Path]:
    from sepgpu.data.readers import array_files

    labels = array_files.idx_labels(path) if os.path.isfile(path) else None  # noqa: PTH113
    return [labels] if labels else []


def _files_in(folder: Path) -> Iterator[Path]:
    """The IDX files and the images. Results that an earlier run left there are not data."""
    from PIL import Image

    yield from _idx_files(folder)
    suffixes = Image.registered_extensions()
    for entry in folder.iterdir():
        inside = entry.rglob("*") if entry.is_dir() else [entry]
        yield from (path for path in inside if path.suffix.lower() in suffixes)


def _idx_files(folder: Path) -> list[Path]:
    from sepgpu.data.readers import array_files

    try:
        return list(array_files.idx_files(folder).values())
    except (InputError, OSError):  # the reader will refuse this folder, and say why
        return []


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises if it may not look)
