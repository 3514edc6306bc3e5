"""Which files of a folder are the parts of a Parquet table, and what their paths say."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote

from sepgpu.data import pixels
from sepgpu.data.dataset import COMBINED
from sepgpu.data.wording import listing
from sepgpu.errors import InputError

MAGIC = b"PAR1\x15"
SUFFIXES = (".parquet", ".parq", ".pq")
_NULL = "__HIVE_DEFAULT_PARTITION__"
_SPLITS = {"train": "train", "validation": "validation|valid|val|dev", "test": "test"}
_SHARD = re.compile(r"(\w+)-\d{5}-of-\d{5}\b")  # as Hugging Face names the parts of any split


def holds_table(folder: Path) -> bool:
    """Whether it has Parquet files, other than as notes beside images."""
    found = False
    for path in _visible(folder):
        if path.suffix.lower() in pixels.SUFFIXES and path.parent != folder:
            return False
        found = found or (_is_part(path) and path.stem != "metadata")
    return found


def parts(folder: Path) -> list[Path]:
    """Their paths within the folder, split by split, and with part 2 before part 10."""
    found = [path.relative_to(folder) for path in _visible(folder, _fail) if _is_part(path)]
    found.sort(key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path.as_posix()))
    _refuse_configurations(found)
    if all(map(split, found)):
        ranks = {name: k for k, name in enumerate(_SPLITS)}
        found.sort(key=lambda path: (ranks.get(split(path), len(ranks)), split(path)))
    return found


def split(part: Path) -> str:
    """The split in a path such as Hugging Face's `data/train-00000-of-00002.parquet`, if any."""
    return _place(part)[1]


def _place(part: Path) -> tuple[str, str]:
    """The folders above a part's split, other than partitions, and that split."""
    for depth, name in enumerate(part.parts):
        shard = _SHARD.match(name)
        found = shard[1] if shard and shard[1] != COMBINED else ""
        for usual, spellings in _SPLITS.items():
            if (
                re.fullmatch(spellings, found)
                if found
                else re.match(rf"({spellings})([-_.]|$)", name)
            ):
                found = usual
        if found:
            return "/".join(above for above in part.parts[:depth] if "=" not in above), found
    return "", ""


def _refuse_configurations(found: list[Path]) -> None:
    """Folders that each have the same split hold separate data sets."""
    places = {(above, name) for above, name in map(_place, found) if name}
    if len({name for _, name in places}) < len(places):
        folders = listing(sorted({above or "." for above, _ in places}))
        raise InputError(
            f"it holds several data sets, each with its own splits, in {folders}: "
            "give one of those folders"
        )


def partitions(part: Path) -> dict[str, str | None]:
    """The columns that a path such as `year=2024/part-0.parquet` holds in the file's place."""
    pairs = (name.split("=", 1) for name in part.parent.parts if "=" in name)
    return {unquote(key): None if value == _NULL else unquote(value) for key, value in pairs}


def _fail(error: OSError) -> None:
    raise error


def _visible(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Writers begin the names of their own records with a dot or an underscore."""
    seen = set()  # links may lead to a folder twice
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] not in "._" or "=" in name)
        yield from (Path(parent, name) for name in names if name[0] not in "._")


def _is_part(path: Path) -> bool:
    if path.suffix or not path.is_file():
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:  # Hive gives its files no suffix
        return file.read(len(MAGIC)) == MAGIC
