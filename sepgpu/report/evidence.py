"""What a verdict looks like, put inside a check's document so that its page needs no data.

None of this is proof: it is rounded, and cut down to the budgets below.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index, chunks
from sepgpu.documents import thumbnails
from sepgpu.engine.findings import Finding
from sepgpu.engine.results import Results
from sepgpu.proof.claims.margin import Widest
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats
from sepgpu.proof.planes import Plane, approximate, scores
from sepgpu.report.schema import MOST_DETAILED, Address, Document, Histogram, Illustration, Side

MOST_WEIGHTS = 16_000_000  # of all hyperplanes
MOST_PRODUCTS = 1_000_000_000  # of a weight and a value, behind all histograms
MOST_SCORES = 2_000_000  # behind all histograms
FEWEST_SAMPLED = 100  # rows of a class, whatever the two budgets above say
MOST_PIXELS = 5_200_000  # of the weights' pictures, and again of the conflicting rows'
MANY = 500  # problems of one verdict: beyond this, each shows less
BINS = 32


class Case(NamedTuple):
    """A finding, and the part of the document that shows it."""

    finding: Finding
    shown: Illustration


def add(document: Document, results: Results) -> None:
    """Give problems of one split an `evidence` field, each no before any yes."""
    data = results.dataset.split(results[0].split)
    findings = [result.finding for result in results]
    two_sided = [
        k for k, entry in enumerate(document.problems) if entry.two_sided and not entry.constant
    ]
    no, yes = (
        [k for k in two_sided if isinstance(findings[k].evidence, kind)] for kind in (Core, Plane)
    )
    no = no[:MOST_DETAILED]
    yes = yes[: min(MOST_DETAILED - len(no), max(1, MOST_WEIGHTS // data.matrix.shape[1]))]

    def case(k: int) -> Case:
        shown = document.problems[k].evidence = Illustration()
        return Case(findings[k], shown)

    cores, planes = [case(k) for k in no], [case(k) for k in yes]
    album = Album(data)
    with np.errstate(all="ignore"):  # what overflows is left out
        _show_cores(data, cores, album)
        _show_planes(data, planes, album)
    document.pictures = album.sheets


class Album:
    """Pictures in deflated sheets. A picture's address is [sheet, position]."""

    def __init__(self, data: Dataset) -> None:
        self.shape, self.sheets = data.image_shape or (), list[thumbnails.Thumbnails]()

    def room(self, colour: bool) -> int:
        """How many pictures the budget holds: none where the rows are not images."""
        if not self.shape:
            return 0
        return MOST_PIXELS // thumbnails.shrink(np.zeros((1, *self.shape)), colour).size

    def add(self, rows: Floats, limits: tuple[float, float] | None = None) -> list[Address]:
        self.sheets.append(thumbnails.store(rows.reshape(-1, *self.shape), limits))
        return [(len(self.sheets) - 1, k) for k in range(len(rows))]


def _show_cores(data: Dataset, cases: list[Case], album: Album) -> None:
    """The heaviest rows of each side, and the weighted mean that both sides share."""
    each, most_columns = (8, 20) if len(cases) <= MANY else (2, 6)
    room = album.room(colour=True)
    each = max(2, min(each, room // (2 * len(cases) + 1) - 1)) if room else each
    for finding, shown in cases:
        core = finding.evidence
        assert isinstance(core, Core)
        positive = core.winners == 1
        sides = np.flatnonzero(positive), np.flatnonzero(~positive)
        shares = [core.weights[side] / core.weights[side].sum() for side in sides]
        if not all(np.isfinite(share).all() for share in shares):
            continue
        rows = core.rows[np.concatenate([side[:each] for side in sides])]
        blend = shares[0] @ data.matrix.values[core.rows[sides[0]]]
        shown.sides = (
            _side(data, core.rows[sides[0]], shares[0], each),
            _side(data, core.rows[sides[1]], shares[1], each),
        )
        if not album.shape:
            _add_values(shown, data, rows, blend, most_columns)
            continue
        room -= len(rows) + 1
        if room >= 0:
            images = np.vstack([data.matrix.dense(rows), blend])
            images /= np.abs(images).max() or 1
            addresses = album.add(images, (images.min(), images.max()))
            shown.pictures, shown.blend = addresses[:-1], addresses[-1]


def _side(data: Dataset, rows: Index, shares: Floats, most: int) -> Side:
    return Side(
        size=len(rows),
        rows=data.source_rows(rows[:most]),
        classes=data.codes[rows[:most]].tolist(),
        shares=[float(f"{share:.3g}") for share in shares[:most]],
        names=data.names_of(rows[:most]),
    )


def _add_values(shown: Illustration, data: Dataset, rows: Index, blend: Floats, most: int) -> None:
    matrix, count = data.matrix, data.matrix.shape[1]
    columns = np.arange(count) if count <= most else matrix.used_columns(rows)[:most]
    block = matrix.values[rows][:, columns]
    block = block.toarray() if matrix.sparse else block
    shown.values = [
        [str(v).removesuffix(".0") for v in (matrix.long[j][rows] if j in matrix.long else column)]
        for j, column in zip(columns.tolist(), block.T, strict=True)
    ]
    shown.columns = [data.column_name(j) for j in columns.tolist()]
    shown.mean = [f"{v:.6g}" for v in blend[columns]]


def _show_planes(data: Dataset, cases: list[Case], album: Album) -> None:
    matrix, many = data.matrix, len(cases) > MANY
    width = matrix.values.nnz // matrix.shape[0] + 1 if matrix.sparse else matrix.shape[1]
    sample = min(MOST_PRODUCTS // width, MOST_SCORES) // (2 * len(cases) or 1)
    low, high = matrix.extremes
    room = album.room(colour=False)
    for exact in (False, True):
        group = [case for case in cases if (_weights(case.finding).dtype == object) == exact]
        if not group:
            continue
        planes = np.array([_weights(case.finding) for case in group])
        lengths = np.empty(len(group))
        for part in chunks(*planes.shape):
            w = approximate(planes[part])[0][:, :-1]
            largest = np.abs(w).max(axis=1)
            w = np.nan_to_num(w / largest[:, None])
            norms = np.linalg.norm(w, axis=1)
            lengths[part] = largest * norms
            room -= len(w)
            if room >= 0:
                addresses = album.add(_levels(w, 7 if many else 127))
                for case, address in zip(group[part], addresses, strict=True):
                    case.shown.picture = address
            else:
                unit = np.nan_to_num(w / norms[:, None])
                strongest = _strongest(data, unit, high / 2 - low / 2, 5 if many else 12)
                for case, weights in zip(group[part], strongest, strict=True):
                    case.shown.weights = weights
        _add_distances(data, group, planes, lengths, max(sample, FEWEST_SAMPLED))


def _weights(finding: Finding) -> NDArray[Any]:
    assert isinstance(finding.evidence, Plane)
    widest = finding.section(Widest)
    return widest.plane if widest else finding.evidence.weights


def _levels(w: Floats, count: int) -> Floats:
    """Weights in `count` steps each way, clipped so that a few huge ones do not hide the rest."""
    sizes, k = np.abs(w), w.shape[1] * 9 // 10
    full = np.minimum(1.5 * np.partition(sizes, k, axis=1)[:, k, None], 1)
    return np.rint(count * np.clip(w / np.where(full > 0, full, 1), -1, 1))


def _strongest(
    data: Dataset, w: Floats, spread: Floats, most: int
) -> Iterator[list[tuple[str, float, float]]]:
    """[name, weight, effect] of the columns that move w·x most. The first has an effect of 1."""
    effects, most = np.abs(w) * spread, min(most, w.shape[1])
    chosen = np.argpartition(-effects, most - 1, axis=1)[:, :most]
    chosen = np.take_along_axis(chosen, np.argsort(-np.take_along_axis(effects, chosen, 1)), 1)
    w, effects = (np.take_along_axis(values, chosen, 1) for values in (w, effects))
    effects = np.nan_to_num(effects / effects[:, :1]).round(2)
    for lists in zip(chosen.tolist(), w.tolist(), effects.tolist(), strict=True):
        yield [
            (data.column_name(j), float(f"{weight:.3g}"), effect)
            for j, weight, effect in zip(*lists, strict=True)
            if weight
        ]


def _add_distances(
    data: Dataset, cases: list[Case], planes: NDArray[Any], lengths: Floats, sample: int
) -> None:
    """A histogram for each side, from one product for each class.

    Bins start at the hyperplane and are 2**power wide, so that the page can merge the finer side's.
    """
    by_class, on_side = defaultdict(list), {}
    for k, (finding, shown) in enumerate(cases):
        shown.distances = [None, None]
        comparisons = finding.problem.comparisons(data)
        for side in (0, 1):  # the positive side first, whose rival is score 0
            codes = on_side[k, side] = [code for code, _, rival in comparisons if rival == side]
            by_class[codes[0] if len(codes) == 1 else None].append((k, side))
    for code, members in by_class.items():  # a side of several classes is sampled from all rows
        which = np.array(members)[:, 0]
        rows = np.arange(len(data.codes)) if code is None else data.rows_of(code)
        if len(rows) > sample:
            rows = np.sort(np.random.default_rng(0).choice(rows, sample, replace=False))
        counted = np.ones((len(which), len(rows)), bool)
        if code is None:
            counted = np.array([np.isin(data.codes[rows], on_side[member]) for member in members])
        far = np.abs(scores(data.matrix, rows, planes[which])) / lengths[which, None] * counted
        farthest = far.max(axis=1)
        powers = np.frexp(farthest / BINS)[1]
        bins = np.nan_to_num(np.ldexp(far, -powers[:, None])).clip(0, BINS - 1).astype(np.intp)
        bins += BINS * np.arange(len(which))[:, None]
        counts = np.bincount(bins[counted], minlength=BINS * len(which)).reshape(-1, BINS)
        drawable = (farthest > 1e-305) & (farthest < 1e305)
        for (k, side), power, own, fits in zip(
            members, powers.tolist(), counts.tolist(), drawable.tolist(), strict=True
        ):
            finding, shown = cases[k]
            assert isinstance(finding.evidence, Plane)
            widest = finding.section(Widest)
            gap = widest.lower if widest else finding.evidence.gaps[1 - side] / lengths[k]
            if fits and shown.distances:
                nearest = float(f"{gap:.3g}")
                shown.distances[side] = Histogram(nearest, power, own)
