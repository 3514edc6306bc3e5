"""Wording that the reports of every command share."""

from sepgpu.report.envelope import Document


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending * (count != 1)}"


def machine(found: Document) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in found["versions"].items())
    return f"{found['processor']}, {plural(found['cores'], 'core')}. {versions}."


def hardware(document: Document) -> str:
    return f"Device: {document['device_name']}. {machine(document['machine'])}"
