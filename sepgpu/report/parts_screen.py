"""What `parts` prints."""

from sepgpu.report import parts_tables, terminal
from sepgpu.report.envelope import Document
from sepgpu.report.parts_document import MOST_CUTS, select
from sepgpu.report.words import plural


def show(document: Document) -> None:
    terminal.say(headline(document))
    terminal.say()
    for table in parts_tables.tables(document, by_cut=len(document["cuts"]) <= MOST_CUTS):
        terminal.table(*table)


def headline(document: Document) -> str:
    """One sentence on what was analysed."""
    results = select(document, cut=document["cuts"][0]["name"])
    sample = ", the essay's sample" if document["sample"] == "essay" else ""
    return (
        f"{document['data']['name']}: {plural(sum(r['images'] for r in results), 'image')} of "
        f"{'×'.join(map(str, document['image_shape']))} in {plural(len(results), 'class')}"
        f"{sample}; k = {document['components']}. "
        f"{document['seconds']:.1f} s on {document['device']}, compilation included."
    )
