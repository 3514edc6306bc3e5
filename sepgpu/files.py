"""Output files, which appear whole or not at all."""

import json
import os
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sepgpu.errors import InputError

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")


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


def write_json(path: Path, content: Any) -> None:
    """Write built-in values or msgspec's structures."""
    write(path, _as_json(content) + b"\n")


def _as_json(content: Any) -> bytes:
    """JSON in ASCII, which reads the same in any locale and can spell a file name's stray bytes."""
    import msgspec

    with suppress(UnicodeEncodeError):
        encoded = msgspec.json.encode(content)  # many times quicker, but it writes only UTF-8
        if encoded.isascii():
            return encoded
        return _BEYOND_ASCII.sub(_escaped, encoded.decode()).encode()
    return json.dumps(msgspec.to_builtins(content)).encode()


def _escaped(characters: re.Match[str]) -> str:
    return json.encoder.encode_basestring_ascii(characters[0])[1:-1]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
