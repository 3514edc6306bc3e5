"""The table of the training planes on the test rows."""

from sepgpu.documents.table import Count, Label, Percentage, Table
from sepgpu.report.schema import Document


def tables(document: Document, most: int | None = None) -> list[Table]:
    """The `most` planes that do worst, if any was tried on test rows."""
    tested = [(entry, entry.test) for entry in document.problems if entry.test]
    if not tested:
        return []
    tested.sort(key=lambda pair: pair[1].accuracy)
    rows = [
        [
            Label(entry.heading),
            Count(test.rows),
            Count(test.errors),
            Percentage(100 * test.accuracy),
        ]
        for entry, test in tested[:most]
    ]
    note = "A plane that separates the training rows need not be the one that predicts best."
    if len(rows) < len(tested):
        note += f" These are the worst {len(rows):,} of {len(tested):,}."
    header = ["plane", "test rows", "errors", "accuracy"]
    return [Table("The training planes on the test rows", header, rows, note)]
