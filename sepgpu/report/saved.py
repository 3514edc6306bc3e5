"""Saved results, which may have been edited since, or may not be ours at all."""

import re
from pathlib import Path

import msgspec

from sepgpu import files
from sepgpu.data import changes
from sepgpu.documents.envelope import FORMAT, expect, expect_length
from sepgpu.errors import InputError
from sepgpu.models import schema as model_schema
from sepgpu.models.schema import ModelDocument
from sepgpu.parts import schema as parts_schema
from sepgpu.parts.schema import PartsDocument
from sepgpu.probes.schema import ProbeDocument
from sepgpu.report import suspects
from sepgpu.report.schema import PAIR, REST, Document, Entry, ListedRows

AnyDocument = Document | ModelDocument | PartsDocument | ProbeDocument

_COMMANDS = ("bench", "check", "model", "parts", "probe")


def read(path: Path) -> AnyDocument:
    """The document. A field that is missing or wrong is an `InputError` that gives its path."""
    document = _convert(path)
    document.data.notices += former_readings(document)
    return document


def _convert(path: Path) -> AnyDocument:
    content = files.read_json(path)
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is int and version > FORMAT:
        raise InputError(f"{path} has format {version}, and this sepgpu reads {FORMAT}: upgrade it")
    if version != FORMAT or content.get("command") not in _COMMANDS:
        raise InputError(f"{path} holds no results: save some with --json on any command but suite")
    try:
        if content["command"] == "parts":
            parts = msgspec.convert(content, PartsDocument)
            parts_schema.require_consistent(parts)
            return parts
        if content["command"] == "probe":
            return msgspec.convert(content, ProbeDocument)
        if content["command"] == "model":
            model = msgspec.convert(content, ModelDocument)
            model_schema.require_consistent(model)
            return model
        document = msgspec.convert(content, Document)
        _require_consistent(document)
        suspects.require_consistent(document)
        return document
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} is damaged ({_brief(error)}): save it again with --json"
        ) from None
    except UnicodeEncodeError:  # half of a surrogate pair, where msgspec looks for a known word
        raise InputError(f"{path} is damaged (bad Unicode): save it again with --json") from None


def former_readings(document: AnyDocument) -> list[str]:
    """A notice, if the results may rest on a reading that has changed since they were saved."""
    data = document.data
    if data.revision >= changes.REVISION:
        return []
    causes = changes.in_file(data.name) + changes.in_notices(data.notices, bool(data.tags))
    if isinstance(document, ModelDocument):
        causes += changes.in_formula(document.model.formula)
        levels = document.model.levels
        if len(levels) == 2 and any(re.fullmatch(r"0\.\d+", level) for level in levels):
            causes.append("proportions with two values")
    if not causes:
        return []
    work = "analysis" if isinstance(document, PartsDocument) else document.command
    return [
        f"These results come from an earlier release. The reading has since changed for "
        f"{'; and for '.join(causes)}. If that bears on them, run the {work} again."
    ]


def _brief(error: msgspec.ValidationError) -> str:
    """The message may quote a value of any length."""
    cause, at, place = str(error).rpartition(" - at ")
    return f"{cause[:80]}{at}{place[:120]}"


def _require_consistent(document: Document) -> None:
    data = document.data
    for k, split in enumerate(data.splits):
        expect_length(split.counts, len(data.classes), f"$.data.splits[{k}].counts")
        expect_length(split.tag_counts, len(data.tags), f"$.data.splits[{k}].tag_counts")
        expect_length(split.known_counts, len(data.tags), f"$.data.splits[{k}].known_counts")
        counts = zip(split.tag_counts or (), split.known_counts or (), strict=False)
        enough = all(carrying <= known for carrying, known in counts)
        expect(enough, "no fewer than `tag_counts`", f"$.data.splits[{k}].known_counts")
    splits = {split.name for split in data.splits}
    classes = set(data.classes)
    labels = classes | set(data.tags)
    for k, entry in enumerate(document.problems):
        path = f"$.problems[{k}]"
        expect(entry.split in splits, "one of `data.splits`", f"{path}.split")
        if entry.kind == PAIR:
            expect(entry.positive in classes, "a class", f"{path}.positive")
            is_another = entry.negative in classes and entry.negative != entry.positive
            expect(is_another, "another class", f"{path}.negative")
        elif entry.kind == REST:
            expect(entry.positive in labels, "a class or a tag", f"{path}.positive")
            expect(entry.negative is None, "`null`", f"{path}.negative")
        _require_whole_lists(entry, path)


def _require_whole_lists(entry: Entry, path: str) -> None:
    if core := entry.core:
        _require_whole_rows(core, f"{path}.core")
        expect_length(core.weights, len(core.rows), f"{path}.core.weights")
        expect_length(core.rivals, len(core.rows), f"{path}.core.rivals")
    for k, group in enumerate(entry.twins.groups if entry.twins else ()):
        _require_whole_rows(group, f"{path}.twins.groups[{k}]")
    if entry.evidence and entry.evidence.sides:
        for k, side in enumerate(entry.evidence.sides):
            for field in ("classes", "shares", "names"):
                place = f"{path}.evidence.sides[{k}].{field}"
                expect_length(getattr(side, field), len(side.rows), place)


def _require_whole_rows(listed: ListedRows, path: str) -> None:
    expect_length(listed.labels, len(listed.rows), f"{path}.labels")
    expect_length(listed.names, len(listed.rows), f"{path}.names")
