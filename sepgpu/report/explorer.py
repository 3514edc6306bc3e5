"""What the page's class-by-class explorer is given, from the JSON document alone."""

from heapq import nlargest

from sepgpu.report import prose, verdicts
from sepgpu.report.envelope import Document
from sepgpu.report.terminal import plain
from sepgpu.report.verdicts import MOST_DETAILED, Entry


def data(document: Document, split: Entry) -> Document:
    """One split's problems.

    `pairs` has the first letter of a verdict for each pair i < j, row by row, and `rest` one for
    each class; a space is a problem that was not posed. `details` is keyed by "i,j" or "i,-1".
    """
    pairs, rest = (verdicts.select(document, split["name"], kind) for kind in ("pairs", "rest"))
    entries, labels = pairs + rest, document["data"]["classes"]
    classes = verdicts.classes_in(document, entries)
    index, n = {name: k for k, name in enumerate(classes)}, len(classes)

    def place(entry: Entry) -> tuple[int, int]:
        if entry["negative"] is None:
            return index[entry["positive"]], -1
        i, j = index[entry["positive"]], index[entry["negative"]]
        return (i, j) if i < j else (j, i)

    grid, line = [" "] * (n * (n - 1) // 2 if pairs else 0), [" "] * (n if rest else 0)
    for entry in entries:
        i, j = place(entry)
        if j < 0:
            line[i] = entry["verdict"][0]
        else:
            grid[i * (2 * n - i - 3) // 2 + j - 1] = entry["verdict"][0]
    detailed = nlargest(
        MOST_DETAILED, entries, key=lambda e: ("evidence" in e, e["verdict"] != "separable")
    )
    sizes = dict(zip(labels, split["counts"], strict=True))
    return {
        "labels": [plain(label) for label in labels],
        "classes": [plain(name) for name in classes],
        "sizes": [sizes[name] for name in classes],
        "rows": sum(split["counts"]),
        "columns": document["data"]["columns"],
        "pairs": "".join(grid),
        "rest": "".join(line),
        "details": {"{},{}".format(*place(e)): _details(e, index) for e in detailed},
        "pictures": document.get("pictures", []),
    }


def _details(entry: Entry, index: dict[str, int]) -> Document:
    verdict = prose.verdict(entry).removeprefix(f"{verdicts.title(entry)}: ")
    found = {
        "positive": index[entry["positive"]],
        "says": [plain(text) for text in (verdict[0].upper() + verdict[1:], *prose.details(entry))],
        **entry.get("evidence", {}),
    }
    if "core" in entry and "sides" not in found:
        found["table"] = prose.core_table(entry, 5)
    return found
