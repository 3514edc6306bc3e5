"""Saved results, which may have been edited since, or may not be ours at all."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jinja2 import UndefinedError

from sepgpu import files
from sepgpu.errors import InputError
from sepgpu.report.envelope import FORMAT, Document
from sepgpu.report.verdicts import WORDS

_BODIES = {"bench": "problems", "check": "problems", "parts": "results"}
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError)


@contextmanager
def opened(path: Path) -> Iterator[Document]:
    """Yield the document. A field that is missing or of the wrong kind is an `InputError`."""
    document = files.read_json(path)
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        raise InputError(f"{path} has format {version}, and this sepgpu reads {FORMAT}: upgrade it")
    if version != FORMAT or str(document.get("command")) not in _BODIES:
        raise InputError(f"{path} holds no results: save some with --json on bench, check or parts")
    try:
        if not document[body := _BODIES[document["command"]]]:
            raise ValueError(f"it has no {body}")
        if any(entry["verdict"] not in WORDS for entry in document.get("problems", ())):
            raise ValueError("it has an unknown verdict")
        yield document
    except (*_DAMAGE, StopIteration, UndefinedError, zlib.error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path} is damaged ({cause[:80]}): save it again with --json") from None
