"""The table of `sepgpu suite`."""

from typing import Any

from sepgpu.documents.table import Table, Text


def table(rows: list[dict[str, Any]]) -> Table:
    header = [
        "workload",
        "yes/no",
        "peer",
        "peer s",
        "API s",
        "ratio",
        "CLI s",
        "ratio",
        "target",
        "MB",
    ]
    notes = [
        "yes/no: the verdicts. MB: the CLI's peak memory. A ratio is the peer's time over ours. "
        "API: warm, against the peer's solving time. CLI: the whole process, against that time "
        "plus the peer's imports. ~: estimated from a random sample of the problems. >: the peer "
        "was stopped. highs, simplex: HiGHS's two methods. -explain: the separated rows too."
    ]
    for row in rows:
        if undecided := row["verdicts"]["undecided"]:
            notes.append(f"{row['name']}: {undecided} undecided.")
        if differs := row.get("peer_differs"):
            notes.append(f"{row['name']}: the peer missed {differs} of {row['peer_ran']} answers.")
        if "verify" in row:
            notes.append(f"Verifying the certificates of {row['name']}: {_short(row['verify'])} s.")
    lines = [[Text(text) for text in _line(row)] for row in rows]
    return Table("sepgpu beside its fastest peer", header, lines, " ".join(notes))


def _line(row: dict[str, Any]) -> list[str]:
    verdicts, peer, ratios = row["verdicts"], ["", ""], ["", ""]
    if "peer" in row:
        sampled = row["peer_ran"] < sum(verdicts.values())
        mark, theirs = ">" if not row["peer_finished"] else "~" * sampled, row["peer_seconds"]
        peer = [row["peer"], mark + _short(theirs)]
        ratios = [
            mark + _short(r)
            for r in (theirs / row["api"], (theirs + row["peer_start"]) / row["cli"])
        ]
    ours = [_short(row["api"]), ratios[0], _short(row["cli"]), ratios[1]]
    counts = f"{verdicts['separable']}/{verdicts['not_separable']}"
    return [row["name"], counts, *peer, *ours, f"{row['target'] or ''}", f"{row['megabytes']:.0f}"]


def _short(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"
