"""One run: problems in, results out, on this machine or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any, NoReturn, overload

from sepgpu.data.dataset import REST, Dataset
from sepgpu.engine.separability.clock import INTERRUPTED, Clock
from sepgpu.engine.separability.problems import Problem, code_of
from sepgpu.engine.separability.results import Finding, Result, as_frame
from sepgpu.engine.separability.settings import Settings
from sepgpu.errors import InputError
from sepgpu.kernels import device

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Results(Sequence[Result]):
    """Results in the order of their problems. `results["a", "b"]` finds one by its classes."""

    dataset: Dataset
    results: tuple[Result, ...]
    device: str
    referee: str
    seconds: float
    phases: Mapping[str, float]
    interrupted: bool = False

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __bool__(self) -> NoReturn:
        raise TypeError("results may be undecided, so they have no truth value: compare .verdict")

    @overload
    def __getitem__(self, key: int | tuple[Any, Any]) -> Result: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Result]: ...
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return self.results[key]
        known = {name: code for code, name in enumerate(self.dataset.classes)}
        with suppress(InputError):
            wanted = {REST if label is None else code_of(label, known, "") for label in key}
            for result in self.results:
                if set(result.finding.problem[1:]) == wanted:
                    return result
        raise KeyError(key)

    def __repr__(self) -> str:
        verdicts = [result.verdict for result in self.results]
        counts = ", ".join(f"{verdicts.count(v)} {v}" for v in sorted(set(verdicts), reverse=True))
        return f"<Results for {self.dataset.name}: {counts}>"

    def to_frame(self) -> pd.DataFrame:
        """One row for each problem."""
        return as_frame(self.results)

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, na_rep="", max_rows=200)


def solve(
    dataset: Dataset,
    problems: Sequence[Problem],
    settings: Settings,
    *,
    scheduler: Any = None,
    known: Iterable[Finding] = (),
    on_device: Callable[[str], None] = lambda name: None,
    on_results: Callable[[list[Result]], None] = lambda results: None,
    keep_on_interrupt: bool = False,
) -> Results:
    """Decide every problem. `known` are findings already proved, which are only ruled on again."""
    from sepgpu.engine.separability import schedule

    start, clock = perf_counter(), Clock(settings.time_limit)
    found: dict[Problem, Result] = {}
    name, interrupted = "cpu", False

    def report(findings: list[Finding]) -> None:
        results = [Result(dataset, finding) for finding in findings]
        found.update((result.finding.problem, result) for result in results)
        try:
            on_results(results)
        except KeyboardInterrupt:
            on_results(results)  # what counts as finished must also be saved
            raise

    try:
        proved = {finding.problem: finding for finding in known}
        if scheduler is None:
            backend = device.choose(settings.device, dataset.matrix.values.size)
            on_device(name := backend.name)
            schedule.run(dataset, problems, settings, backend, clock, report, proved)
        else:
            from sepgpu.engine.separability import cluster

            for split in {problem.split for problem in problems}:
                _ = dataset.split(split).fingerprint  # now, before its owner can change the data
            name = cluster.run(scheduler, dataset, problems, settings, clock, report, proved)
            on_device(name)
    except KeyboardInterrupt:
        if not keep_on_interrupt:
            raise
        interrupted = True
    results = tuple(
        found[p] if p in found else Result(dataset, Finding(p, 0.0, reason=INTERRUPTED))
        for p in problems
    )
    seconds = perf_counter() - start
    return Results(dataset, results, name, settings.referee, seconds, clock.phases, interrupted)
