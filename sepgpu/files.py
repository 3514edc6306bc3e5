"""Output files, which appear whole or not at all."""

import errno
import json
import os
import re
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from sepgpu.errors import InputError

NameTest = Callable[[str], bool]


class WriteError(InputError):
    """An output cannot be written. The message names it."""


def expanded(path: Path) -> Path:
    """The path with a leading `~` as the home folder, for where a shell has left it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)


def real(path: Path) -> Path:
    """The absolute path, with `~` and every symbolic link followed."""
    return Path(os.path.realpath(expanded(path)))


def require_writable(path: Path | None, *, folder: bool = False) -> None:
    """Refuse an output path now, rather than after the work whose result it would hold.

    Permissions do not tell, so this makes a file there, and leaves nothing behind.
    """
    if path is None:
        return
    with _naming(path):
        if path.exists() and path.is_dir() != folder:
            raise WriteError(f"cannot write {path}: it is {'not ' if folder else ''}a folder")
        if folder:
            _try_new_file(real(path) / _draft_name())
        elif not path.exists():
            _try_new_file(real(path))
        elif not path.is_fifo():  # opening a pipe would wait for its reader, and then end it
            _try_existing_file(path)


def _try_existing_file(path: Path) -> None:
    if path.is_file():
        _try_new_file(real(path).with_name(_draft_name()))
    os.close(os.open(path, os.O_WRONLY))


def _try_new_file(path: Path) -> None:
    missing = list(takewhile(lambda parent: not parent.exists(), path.parents))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
        path.unlink()
    except FileExistsError as error:  # a file or a loop of links, where a folder should be
        raise OSError(errno.ENOTDIR, f"{error.filename} is in the way") from None
    finally:
        for parent in missing:
            with suppress(OSError):
                parent.rmdir()


def require_distinct(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse an output that would overwrite an input, or another output, under any name."""
    wanted = [path for path in outputs if path]
    taken = {_identity(Path(path)) for path in inputs if path and wanted}
    for path in wanted:
        if _identity(path) in taken:
            raise _in_use(path)
        taken.add(_identity(path))


def require_unnested(file: Path | None, others: Iterable[Path | None]) -> None:
    """Refuse an output file where another output needs a folder."""
    if file and any(real(file) in real(other).parents for other in others if other):
        raise WriteError(f"cannot write {file}: this command also needs it as a folder")


def require_free_names(folder: Path, is_ours: NameTest, taken: Iterable[Path]) -> None:
    """Refuse to write files whose names pass `is_ours` in `folder`, if one of them is `taken`."""
    home, identities = real(folder), set[Hashable]()
    for path in taken:
        identities.add(_identity(path))
        place = real(path)
        if place != home and place.is_relative_to(home):
            name = place.relative_to(home).parts[0]
            if is_ours(name):
                raise _in_use(folder / name)
    for path in folder.glob("*") if identities else ():  # links, to what lies elsewhere
        if is_ours(path.name) and _identity(path) in identities:
            raise _in_use(path)


def _identity(path: Path) -> Hashable:
    """What all the names of one file share, or where the file would be made."""
    try:
        status = real(path).stat()
    except OSError:
        return real(path)
    return (status.st_dev, status.st_ino) if status.st_ino else real(path)


def _in_use(path: Path) -> WriteError:
    return WriteError(f"cannot write {path}: this command also uses that file; name another")


def write(path: Path, content: str | bytes) -> None:
    """Write beside `path`, then rename, so that an interruption leaves the old file intact."""
    data = content.encode() if isinstance(content, str) else content
    with _naming(path):
        if path.exists() and not path.is_file():  # a pipe or a device cannot be renamed over
            path.write_bytes(data)
            return
        target = real(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(_draft_name())
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _draft_name() -> str:
    return f".{uuid.uuid4().hex}.tmp"


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The system's error names no file, or names the draft."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        if error.errno == errno.ENOENT:  # as /proc answers, though the folder is there
            cause = "no file can be made there"
        raise WriteError(f"cannot write {path}: {cause}") from None


def write_json(path: Path, content: Any) -> None:
    """Write built-in values, NumPy's scalars or msgspec's structures. NaN and ∞ become null."""
    write(path, _as_json(content) + b"\n")


def _as_json(content: Any) -> bytes:
    """JSON in ASCII, which reads the same in any locale and can spell a file name's stray bytes."""
    import msgspec

    with suppress(UnicodeEncodeError):
        encoded = msgspec.json.encode(content, enc_hook=_from_numpy)  # it writes only UTF-8
        return encoded if encoded.isascii() else _escaped(encoded.decode())
    return json.dumps(msgspec.to_builtins(content, enc_hook=_from_numpy)).encode()


def _from_numpy(scalar: Any) -> Any:
    return scalar.item()


def _escaped(text: str) -> bytes:
    """JSON text with escapes for all beyond ASCII."""
    # Python's own escapes are nearly JSON's. NUL, which JSON text never holds, stands in for the
    # backslashes that are there already, while the new ones are put right.
    escaped = text.replace("\\", "\0").encode("ascii", "backslashreplace")
    escaped = escaped.replace(b"\\x", b"\\u00")
    escaped = re.sub(rb"\\U\w{8}", lambda found: _surrogate_pair(found[0]), escaped)
    return escaped.replace(b"\0", b"\\")


@cache
def _surrogate_pair(escape: bytes) -> bytes:
    return json.dumps(escape.decode("unicode_escape")).strip('"').encode()


def read_json(path: Path) -> Any:
    """A file's JSON. No value is lost: a repeated key's earlier one is under "KEY (repeated)"."""
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_keeping_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Programs differ on which of two equal keys counts, so a certificate must not have both."""
    kept: dict[str, Any] = {}
    for key, value in pairs:
        if key in kept:
            kept[f"{key} (repeated)"] = kept[key]
        kept[key] = value
    return kept
