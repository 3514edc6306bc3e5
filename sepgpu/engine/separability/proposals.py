"""Candidates for a working set of signed rows: weights that separate them, or a core among them."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.engine.separability.clock import Clock
from sepgpu.kernels import core, interior
from sepgpu.kernels.backend import Backend, Cpu

MAX_ZOOMS = 8
QUICK_TRIES = 2  # at shrinking one conflict, before the thorough way
MAX_TRIES = 6
WORTH_THE_DEVICE = 100_000  # entries of a working set

Proposal = tuple[str, NDArray[Any]]  # "plane" and its weights, or "core" and its positions


def in_floats(
    signed: NDArray[np.float64], backend: Backend, clock: Clock
) -> Generator[Proposal, None, NDArray[np.float64]]:
    """What least squares, on few rows, and the interior-point method suggest.

    Returns the last weights on the rows.
    """
    if signed.size <= core.SMALL:
        rows, _, direction = core.nearest_to_origin(signed)
        yield ("core", rows) if direction is None else ("plane", direction)
    tries, sizes = 0, np.abs(signed).max(axis=1)
    signed = signed / sizes[:, None]
    for iterate in interior.iterates(backend if signed.size >= WORTH_THE_DEVICE else Cpu(), signed):
        clock.check()
        if iterate.plane is not None:
            yield "plane", iterate.plane
        elif iterate.conflict:
            tries += 1
            with clock.phase("shrink"):
                found = core.shrink(signed, iterate.weights, tries > QUICK_TRIES)
            if found is not None:
                yield "core", found
            if tries == MAX_TRIES:
                break
    return iterate.weights / sizes


def in_integers(
    signed: NDArray[np.object_], backend: Backend, clock: Clock, floats_first: bool = False
) -> Iterator[Proposal]:
    """Proposals for integer rows, of which the last is certainly right.

    Each round changes the columns exactly, so that what float64 could not resolve becomes large.
    If that does not suffice, Wolfe's algorithm finishes in rational arithmetic.
    """
    from sepgpu.kernels import rational

    chosen = rational.independent_columns(signed)
    zoomed, changes, weights = signed[:, chosen], [], np.ones(len(signed))
    floats, exponents = rational.to_floats(zoomed)
    for attempts in range(MAX_ZOOMS):
        clock.check()
        if attempts or not floats_first:
            changes.append(rational.zoom(floats, exponents, weights))
            zoomed = rational.product(zoomed, changes[-1])
            floats, exponents = rational.to_floats(zoomed)
        attempt = in_floats(floats, backend, clock)
        while True:
            try:
                kind, found = next(attempt)
            except StopIteration as end:
                weights = end.value
                break
            if kind == "plane":
                plane = rational.from_floats(found[:, None], exponents)[:, 0]
                for change in reversed(changes):
                    plane = change @ plane
                found = np.zeros(signed.shape[1], object)
                found[chosen] = plane
            yield kind, found
    start = np.argsort(-weights).tolist()
    mixture, total = rational.nearest_point(signed, [0] * len(signed), start, clock.check)
    yield ("plane", total) if total.any() else ("core", np.array(list(mixture)))
