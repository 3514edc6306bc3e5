"""The output that the manual shows: a `text` block right after a block of commands."""

import re


def after(language, page):
    """The passages of output shown after blocks in `language`. A line of dots parts two."""
    block = r"((?:(?!```).*\n)*)```\n"
    pairs = re.findall(rf"^```{language}\n{block}\n```text\n{block}", page, re.MULTILINE)
    passages = [p for _, shown in pairs for p in re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)]
    return [passage for passage in passages if passage]


def comparable(text):
    """Without its accuracies, which can move by a row from one machine to another."""
    return re.sub(r"\d+\.\d%", "%", text)
