"""Wording that the reports of every command share."""

from sepgpu.report.envelope import Document


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending * (count != 1)}"


def hardware(document: Document) -> str:
    machine = document["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    processor = f"{machine['processor']}, {plural(machine['cores'], 'core')}"
    return f"Device: {document['device_name']}. {processor}. {versions}."
