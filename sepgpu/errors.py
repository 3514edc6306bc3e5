"""The errors that users are meant to see, in the words of the interface that they use.

Messages are written with the command line's flags. `with_keywords` rewords them for Python.
"""

import re
from collections.abc import Mapping

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)"""
_FLAG = r"(?<![^\s(])(?P<flag>--[a-z]+(?:-[a-z]+)*)(?![\w/-]|\.\w)"
_FAMILIES = "binomial|multinomial|cumulative|adjacent|sequential|poisson|log-binomial"
_VALUE = rf"(?: (?P<value>(?:auto|cpu|cuda|reduced|full|off|{_FAMILIES})\b|[.,](?!\S)))?"
_QUOTED_OR_FLAG = re.compile(f"{_QUOTED}|{_FLAG}{_VALUE}(?P<colon>:)?")


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the place and the fix."""


def with_keywords(message: str, keywords: Mapping[str, str]) -> str:
    """A message with each flag as `keywords` spells it: `label=`, or `drop_missing=True`.

    Quoted text is the user's own, or a command to type, and stays as it is.
    """

    def reworded(found: re.Match[str]) -> str:
        keyword = keywords.get(found["flag"])
        if keyword is None:
            return found[0]
        value, colon = found["value"], found["colon"] or ""
        if value and keyword.endswith("="):
            return f'{keyword}"{value}"{colon}'
        if colon and not value:
            return keyword.removesuffix("=") + colon
        return keyword + found[0].removeprefix(found["flag"])

    return _QUOTED_OR_FLAG.sub(reworded, message)
