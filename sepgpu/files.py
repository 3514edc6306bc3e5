"""Output files, which appear whole or not at all."""

import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sepgpu.errors import InputError


def require_writable(path: Path | None, *, folder: bool = False) -> None:
    """Refuse an output path now, rather than after the work whose result it would hold."""
    if path is None:
        return
    if path.exists() and path.is_dir() != folder:
        raise InputError(f"cannot write {path}: it is {'not ' if folder else ''}a folder")
    nearest = next(p for p in (path, *path.absolute().parents) if p.exists())
    if (nearest != path and not nearest.is_dir()) or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write {path}: {nearest} is not a writable folder")


def require_distinct(inputs: Iterable[Any], outputs: Iterable[Path | None]) -> None:
    """Refuse an output that would overwrite an input, or another output."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"cannot write {path}: this command also uses that file; name another")
        taken.add(path.resolve())


def write(path: Path, content: str | bytes) -> None:
    """Write beside `path`, then rename, so that an interruption leaves the old file intact."""
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # a pipe or a device cannot be renamed over
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, document: Any) -> None:
    write(path, json.dumps(document, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
