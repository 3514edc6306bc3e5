"""One run: problems in, results out, on this machine or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any

from msgspec import structs

from sepgpu.data.dataset import Dataset
from sepgpu.data.limits import require_addresses
from sepgpu.documents.usage import Usage
from sepgpu.engine import pipeline, referee, sizing
from sepgpu.engine.analyses import is_final
from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.results import Result, Results
from sepgpu.engine.runtime import pools
from sepgpu.engine.runtime.clock import Clock, Phase, Reason, Stop
from sepgpu.engine.runtime.devices import Devices, Job
from sepgpu.engine.runtime.executor import Flow, Progress
from sepgpu.engine.settings import Settings
from sepgpu.engine.workspace import Workspace, covering
from sepgpu.kernels.device import cores
from sepgpu.proof.planes import Plane
from sepgpu.proof.problem import Problem
from sepgpu.proof.verification import Verified

WORTH_THREADS = 200_000  # the data's entries times its problems
GRACE_SECONDS = 2  # past the time limit, for proofs under way; then the workers are left behind
RESUMED = "certificate"  # in place of a stage's name


def _ignore(_: Any) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    """What a run tells as it goes. `proved` may hear of a finding more than once."""

    device: Callable[[str], None] = _ignore
    notice: Callable[[str], None] = _ignore
    proved: Callable[[list[Finding]], None] = _ignore
    finished: Callable[[int], None] = _ignore


@dataclass
class _Ledger:
    """The latest news of each problem."""

    listener: Listener
    finished: dict[Problem, Finding] = field(default_factory=dict)
    under_way: dict[Problem, Finding] = field(default_factory=dict)  # only those that are proved
    usage: Usage = field(default_factory=Usage)  # without the counts, which the findings have
    announced: str = ""
    notices: list[str] = field(default_factory=list)

    def record(self, progress: Progress[Finding]) -> None:
        ahead = [finding for finding in progress.ahead if finding.evidence is not None]
        self.under_way.update({finding.problem: finding for finding in ahead})
        self.finished.update({finding.problem: finding for finding in progress.finished})
        self.listener.proved(ahead + [f for f in progress.finished if f.evidence is not None])
        self.listener.finished(len(progress.finished))

    def announce(self, device: str) -> None:
        if device != self.announced:
            self.announced = device
            self.listener.device(device)

    def warn(self, notice: str) -> None:
        self.notices.append(notice)
        self.listener.notice(notice)

    def final(self, problem: Problem, stop: Stop) -> Finding:
        """`stop` is the reason for whatever is unfinished, and gives none of its own."""
        finding = self.finished.get(problem)
        if finding is not None and (finding.evidence is not None or finding.stop is not None):
            return finding
        finding = finding or self.under_way.get(problem) or Finding(problem)
        return structs.replace(finding, stop=finding.stop or stop, guess=None)


def solve(
    dataset: Dataset,
    problems: Sequence[Problem],
    settings: Settings,
    *,
    scheduler: Any = None,
    known: Iterable[Verified] = (),
    listener: Listener | None = None,
    keep_on_interrupt: bool = False,
    threads: int | None = None,
) -> Results:
    """Decide every problem. Those that are `known` are only ruled on and analysed."""
    require_addresses()
    start, clock = perf_counter(), settings.clock()
    ledger, interrupted = _Ledger(listener or Listener()), False
    resumed = {verified.problem: _resumed(verified) for verified in known}
    findings = [resumed.get(problem) or Finding(problem) for problem in problems]
    try:
        if scheduler is None:
            _run_here(dataset, findings, settings, clock, threads or cores(), ledger)
        else:
            _run_on_cluster(scheduler, dataset, findings, settings, clock, ledger)
    except KeyboardInterrupt:
        if not keep_on_interrupt:
            raise
        interrupted = True
    stop = Stop(Reason.INTERRUPTED) if interrupted else clock.stop() or Stop(Reason.INTERRUPTED)
    ledger.under_way = resumed | ledger.under_way
    final = [ledger.final(problem, stop) for problem in problems]
    if interrupted:  # the interruption may have cut the listener short
        ledger.listener.proved([finding for finding in final if finding.evidence is not None])
    searched = [f for f in final if f.evidence is not None and f.stage != RESUMED]
    on_gpu = sum([finding.on_gpu for finding in searched])
    usage = ledger.usage._replace(on_gpu=on_gpu, on_cpu=len(searched) - on_gpu)
    ledger.announce(usage.name)
    return Results(
        dataset,
        tuple(map(partial(Result, dataset), final)),
        usage=usage,
        referee=settings.referee,
        seconds=perf_counter() - start,
        phases={phase.value: seconds for phase, seconds in clock.phases.items()},
        notices=tuple(ledger.notices),
        interrupted=interrupted,
    )


def _resumed(verified: Verified) -> Finding:
    """A finding whose proposal is what the certificate holds."""
    evidence = verified.evidence
    proposal: Any
    if isinstance(evidence, Plane):
        proposal = evidence.weights
    else:
        proposal = WeightedLines(evidence.rows, evidence.rivals, 0 * evidence.weights)
    final = filter(is_final, verified.claims)
    return Finding(
        verified.problem, stage=RESUMED, proposal=proposal, evidence=evidence, sections=(*final,)
    )


def _run_here(
    dataset: Dataset,
    findings: list[Finding],
    settings: Settings,
    clock: Clock,
    threads: int,
    ledger: _Ledger,
) -> None:
    scope = covering([finding.problem for finding in findings])
    rows, columns = dataset.split(scope).matrix.shape
    workers = threads if rows * columns * len(findings) >= WORTH_THREADS else 1
    unsolved = [finding.problem for finding in findings if finding.evidence is None]
    job = sizing.job(dataset, scope, unsolved) if settings.device != "cpu" else Job()
    devices = Devices(settings.device, job, ledger.warn)
    with ExitStack() as exits:
        exits.enter_context(referee.quiet())
        exits.enter_context(pools.blas_threads(max(1, workers // len(findings))))
        workspace = Workspace(
            dataset, scope, len(findings), settings, clock, devices, workers, exits
        )
        if devices.opening is not None:
            _prepare(workspace)
            devices.wait(clock)
        ledger.usage = devices.usage()
        if devices.gpu is None:  # a GPU is named only once it has done its work
            ledger.announce(ledger.usage.name)
        workers += devices.gpu is not None and workers > 1  # one mostly waits for the GPU
        # Only a thread can be left behind when the time is up.
        inline = workers == 1 and settings.time_limit is None
        flow = Flow(pipeline.stages(workspace), findings, 0 if inline else workers)
        try:
            _fingerprint(dataset, findings)
            for progress in flow.progress(clock.deadline + GRACE_SECONDS):
                ledger.record(progress)
        finally:
            flow.cancel()
            ended = list(flow.pending())
            clock.halted.set()
            for progress in ended:
                ledger.record(progress)
            ledger.usage = devices.usage()


def _prepare(workspace: Workspace) -> None:
    """The host's own first work, which it does while a GPU starts."""
    _ = workspace.scaling
    if workspace.settings.referee != "off":
        referee.load()


def _fingerprint(dataset: Dataset, findings: list[Finding]) -> None:
    """Hash the data now: by the time a certificate is wanted, its owner may have changed it."""
    for split in {finding.problem.split for finding in findings}:
        _ = dataset.split(split).fingerprint


@dataclass(frozen=True)
class _Report:
    """What a cluster's worker sends back."""

    findings: list[Finding]
    phases: dict[Phase, float]
    notices: list[str]


def _run_on_cluster(
    address: Any,
    dataset: Dataset,
    findings: list[Finding],
    settings: Settings,
    clock: Clock,
    ledger: _Ledger,
) -> None:
    from sepgpu.engine.runtime.cluster import connect

    _fingerprint(dataset, findings)
    # Where the work after a proof may be long, the proofs come back first, so that they are saved.
    slow = settings.referee == "full" or any(settings.analyses.values())
    rounds = [replace(settings, proofs_only=True), settings] if slow else [settings]
    with connect(address, replace(dataset)) as cluster:
        workers = f"{cluster.workers} Dask worker{'s' * (cluster.workers > 1)}"
        ledger.usage = Usage(gpu=f"cuda ({workers})", note=workers)
        for asked in rounds:
            waiting, findings = findings, []
            for batch, outcome in cluster.run(partial(_on_worker, asked), waiting, clock):
                if isinstance(outcome, Stop):
                    ledger.record(Progress([], [structs.replace(f, stop=outcome) for f in batch]))
                    continue
                for phase, seconds in outcome.phases.items():
                    clock.add(phase, seconds)
                for notice in set(outcome.notices) - set(ledger.notices):
                    ledger.warn(notice)
                ahead = [f for f in outcome.findings if asked.proofs_only and not f.stop]
                finished = [f for f in outcome.findings if f.stop or not asked.proofs_only]
                ledger.record(Progress(ahead, finished))
                findings += ahead


def _on_worker(
    settings: Settings, dataset: Dataset, findings: list[Finding], clock: Clock, threads: int
) -> _Report:
    ledger = _Ledger(Listener())
    _run_here(dataset, findings, settings, clock, threads, ledger)
    stop = clock.stop() or Stop(Reason.INTERRUPTED)
    final = [ledger.final(finding.problem, stop) for finding in findings]
    return _Report(final, clock.phases, ledger.notices)
