"""The JSON document of `bench` and `check`. docs/checking.md describes each field."""

from typing import Annotated

from msgspec import Meta, Struct, field

from sepgpu.documents.envelope import Duration, Envelope, Finite, Natural, Split
from sepgpu.documents.thumbnails import Thumbnails
from sepgpu.engine.findings import Verdict
from sepgpu.engine.held_out import OnTest
from sepgpu.engine.runtime.clock import Reason
from sepgpu.probes.schema import Suspect
from sepgpu.report.analyses import Analysed, lead

PAIR, REST = "pair", "rest"  # the kinds of problem that have tables of their own
MOST_DETAILED = 5050  # problems whose evidence a document holds: all that 100 classes pose

Address = tuple[Natural, Natural]  # of a picture: its sheet in `pictures`, and its position there


class ListedRows(Struct, omit_defaults=True, gc=False):
    """The first of `size` rows: their numbers, their labels and, if the data has them, names."""

    size: Natural
    rows: list[Natural]
    labels: list[str]
    names: list[str] | None = None


class ListedCore(ListedRows, kw_only=True):
    """A core's heaviest rows. In a softmax, each row's class must outscore its one of `rivals`."""

    weights: list[Finite]
    rivals: list[str] | None = None


class Twins(Struct, gc=False):
    """The first of `count` groups of identical rows whose labels differ."""

    count: Natural
    groups: list[ListedRows]


class Side(Struct, omit_defaults=True):
    """The heaviest of a core's `size` rows on one side. `classes` index the data's."""

    size: Natural
    rows: list[Natural]
    classes: list[Natural]
    shares: list[Finite]
    names: list[str] | None = None


class Histogram(Struct):
    """One side's distances from the hyperplane, in bins that start there and are 2**power wide."""

    nearest: Finite
    power: int
    counts: list[Natural]


class Illustration(Struct, omit_defaults=True):
    """A problem's `evidence`: rounded, and no proof."""

    # A no: its rows, as pictures or as each column's values, and the mean that both sides share.
    sides: tuple[Side, Side] | None = None
    pictures: list[Address] | None = None
    blend: Address | None = None
    columns: list[str] | None = None
    values: list[list[str]] | None = None
    mean: list[str] | None = None
    # A yes: its weights, as a picture or as (column, weight, effect), and each side's distances.
    picture: Address | None = None
    weights: list[tuple[str, Finite, Finite]] | None = None
    distances: Annotated[list[Histogram | None], Meta(min_length=2, max_length=2)] | None = None


class PeerAnswer(Struct):
    verdict: Verdict
    seconds: Duration


class PaperAnswer(Struct, omit_defaults=True):
    verdict: Verdict
    seconds: Duration
    zhong_seconds: Duration | None = None


class PeerTotal(Struct):
    """A peer's time for all the problems: an estimate if it was `sampled`."""

    seconds: Duration
    sampled: bool


class Entry(Analysed):
    """One problem. A kind that is neither a pair nor one-vs-rest is known by its `title`."""

    split: str | None
    positive: str | None
    negative: str | None
    verdict: Verdict
    referee: str | None
    seconds: Duration
    certificate: str | None
    kind: str = ""
    title: str | None = None
    classes: list[str] | None = None
    stage: str | None = None
    reason: str | None = None
    stopped_by: Reason | None = None
    # Always written, since msgspec omits no default that a function makes. Old files may lack it.
    notes: tuple[str, ...] = field(default_factory=lambda: ())
    chance: Annotated[float, Meta(ge=0, le=1)] | None = None
    constant: bool = False
    core: ListedCore | None = None
    twins: Twins | None = None
    evidence: Illustration | None = None
    test: OnTest | None = None
    paper: PaperAnswer | None = None
    peers: dict[str, PeerAnswer] | None = None

    def __post_init__(self) -> None:
        if not self.kind:
            self.kind = REST if self.negative is None else PAIR

    @property
    def two_sided(self) -> bool:
        """Whether the problem sets one hyperplane between `positive` and other rows."""
        return self.kind in (PAIR, REST)

    @property
    def side_names(self) -> tuple[str, str]:
        """What the positive and the negative side of a two-sided problem are called."""
        assert self.positive is not None
        return self.positive, "the rest" if self.negative is None else self.negative

    @property
    def decided(self) -> bool:
        return self.verdict is not Verdict.UNDECIDED

    @property
    def quasi(self) -> bool:
        """Whether an analysis found some of its rows separated, which outweighs the verdict."""
        return self.verdict is Verdict.NOT_SEPARABLE and lead(self) is not None

    @property
    def heading(self) -> str:
        name = " vs ".join(self.side_names) if self.two_sided else self.title or self.kind
        return f"{name} ({self.split})" if self.split else name


class Document(Envelope, kw_only=True):
    referee: str
    phases: dict[str, Duration]
    interrupted: bool
    problems: Annotated[list[Entry], Meta(min_length=1)]
    pictures: list[Thumbnails] | None = None
    suspects: list[Suspect] | None = None
    suspect_pictures: Thumbnails | None = None
    cold_seconds: Duration | None = None
    warm_seconds: Duration | None = None
    peers: dict[str, PeerTotal] = {}  # noqa: RUF012 (msgspec copies an empty default)

    @property
    def decided(self) -> list[Entry]:
        """The problems with a verdict. No other has a time to show or to compare."""
        return [entry for entry in self.problems if entry.decided]

    @property
    def complete(self) -> bool:
        """Whether every problem has a verdict."""
        return all(entry.decided for entry in self.problems)

    def select(self, split: Split, kind: str) -> list[Entry]:
        """One split's problems of one kind."""
        return [e for e in self.problems if e.split == split.name and e.kind == kind]

    def others(self) -> list[Entry]:
        """The problems that are neither pairs nor one-vs-rest."""
        return [entry for entry in self.problems if not entry.two_sided]

    def classes_in(self, entries: list[Entry]) -> list[str]:
        """The classes that these problems name, in the data's order."""
        used = {entry.positive for entry in entries} | {entry.negative for entry in entries}
        return [name for name in self.data.classes if name in used]

    def class_sizes(self, split: Split) -> dict[str, int]:
        return dict(zip(self.data.classes, split.counts, strict=True))

    def tag_sizes(self, split: Split) -> dict[str, int | None]:
        """Each tag's rows, or None where the document does not say."""
        if split.tag_counts is None:
            return dict.fromkeys(self.data.tags)
        return dict(zip(self.data.tags, split.tag_counts, strict=True))

    def rest_sizes(self, split: Split) -> dict[str, int | None]:
        """The rows that each class or tag is set against, or None where that is not known."""
        total = sum(split.counts)
        known = dict(zip(self.data.tags, split.known_counts or (), strict=False))
        sizes = self.class_sizes(split) | self.tag_sizes(split)
        return {k: None if n is None else known.get(k, total) - n for k, n in sizes.items()}
