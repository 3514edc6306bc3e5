"""The on-off options of `check`, which come from the kinds of problem and from the analyses."""

from collections.abc import Mapping
from typing import NamedTuple

from sepgpu.engine.analyses import ANALYSES
from sepgpu.proof.kinds import KINDS


class Switch(NamedTuple):
    """With a `default` of None, what it asks for is done unasked where that is instant."""

    keyword: str
    help: str
    default: bool | None = False


KIND_SWITCHES = tuple({kind.option: Switch(kind.option, kind.help) for kind in KINDS}.values())
ANALYSIS_SWITCHES = tuple(
    Switch(analysis.option, analysis.help, analysis.default)
    for analysis in ANALYSES
    if analysis.option
)

RANKING = Switch("removal", "Rank the problems: each no by rows to remove, each yes by margin.")


class Asked(NamedTuple):
    """The options of the `kinds` that are on, and the setting of each of the `analyses`."""

    kinds: frozenset[str]
    analyses: Mapping[str, bool | None]

    @classmethod
    def pop(cls, keywords: dict[str, bool | None]) -> "Asked":
        """Take the switches out of some keyword arguments."""
        kinds = frozenset(s.keyword for s in KIND_SWITCHES if keywords.pop(s.keyword, False))
        given = {s.keyword: keywords.pop(s.keyword, s.default) for s in ANALYSIS_SWITCHES}
        return cls(kinds, {name: None if on is None else bool(on) for name, on in given.items()})
