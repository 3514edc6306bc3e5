"""`sepgpu bench`: the paper's tables, timed."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sepgpu.cli import options
from sepgpu.cli.inputs import data_files
from sepgpu.cli.session import Session, announce, given
from sepgpu.errors import InputError

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.engine.separability.problems import Problem
    from sepgpu.report.schema import Document


class PeerName(StrEnum):
    clarabel = "clarabel"
    highs = "highs"


def bench(
    all_pairs: options.AllPairs = False,
    one_vs_rest: options.OneVsRest = False,
    splits: Annotated[
        list[str] | None,
        Option("--split", metavar="train|test|combined", help="Repeatable. [default: every split]"),
    ] = None,
    source: options.Data = None,
    label: options.Label = None,
    peer: Annotated[
        list[PeerName] | None, Option(help="Also time this solver, on the same cores. Repeatable.")
    ] = None,
    peer_sample: Annotated[
        int | None, Option(min=1, metavar="N", help="Time the peers on N random problems only.")
    ] = None,
    warm: Annotated[
        bool, Option("--warm", help="Solve everything again, for a warm time.")
    ] = False,
    time_limit: options.TimeLimit = None,
    device: options.Device = options.DeviceName.auto,
    referee: options.Referee = options.RefereeName.reduced,
    scheduler: options.Scheduler = None,
    json_file: options.JsonFile = None,
    certificates: options.Certificates = None,
    report_file: options.ReportFile = None,
) -> None:
    """Reproduce the paper's MNIST tables, with a proof for every verdict."""
    start = perf_counter()
    if label and source is None:
        raise InputError("--label describes your own data: give --data too")
    session = Session(json_file, report_file, certificates, scheduler, inputs=data_files(source))
    dataset = announce(
        _load(source, splits, given(label=label), referee is not options.RefereeName.off)
    )

    from sepgpu.engine.separability import run
    from sepgpu.engine.separability.problems import pose
    from sepgpu.engine.separability.settings import Settings
    from sepgpu.report import document, terminal

    settings = Settings(device.value, referee.value, time_limit=time_limit)
    chosen: Sequence[str | None] = list(dict.fromkeys(splits or dataset.splits)) or [None]
    kinds: dict[str, Any] = {"all_pairs": all_pairs, "one_vs_rest": one_vs_rest}
    lone = [s for s in chosen if (dataset.split(s).counts > 0).sum() < 2]
    if not splits and 0 < len(lone) < len(chosen):
        terminal.notice(f"Left out, with only one class: the {' and '.join(map(str, lone))} split.")
        chosen = [split for split in chosen if split not in lone]
    problems = [problem for split in chosen for problem in pose(dataset, split, **kinds)]
    results = session.solve(dataset, problems, settings)
    cold = perf_counter() - start
    found = document.build("bench", results, certificates is not None)
    found.cold_seconds = cold
    if dataset.name == "mnist":
        document.add_paper(found)
    try:
        if warm and not results.interrupted:
            again = run.solve(dataset, problems, settings, scheduler=scheduler)
            found.warm_seconds = again.seconds
        for name in dict.fromkeys(() if results.interrupted else peer or ()):
            _add_peer(found, name.value, dataset, problems, peer_sample)
    except KeyboardInterrupt:
        found.interrupted = True
    session.finish(found)


def _load(
    source: str | None, splits: list[str] | None, reading: dict[str, Any], with_referee: bool
) -> Dataset:
    """Arrays are inflated and hashed without the GIL, so CVXPY's slow import can run meanwhile."""
    from concurrent.futures import ThreadPoolExecutor

    from sepgpu.data import sources
    from sepgpu.engine.separability import referee

    def read() -> Dataset:
        dataset = sources.default_data() if source is None else sources.load(source, **reading)
        for split in (None, *(s for s in dataset.splits if not splits or s in splits)):
            _ = dataset.split(split).fingerprint
        return dataset

    if not with_referee or (source and source != "mnist" and not source.endswith(".npz")):
        return read()
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(read)
        referee.load()
        return loading.result()


def _add_peer(
    found: Document,
    name: str,
    dataset: Dataset,
    problems: Sequence[Problem],
    sample: int | None,
) -> None:
    from sepgpu.bench import peers
    from sepgpu.report import terminal
    from sepgpu.report.schema import PeerAnswer, PeerTotal, Verdict

    with terminal.progress(f"peer {name}", min(len(problems), sample or len(problems))) as advance:
        timing = peers.time(name, dataset, problems, sample, advance)
    found.peers[name] = PeerTotal(timing.seconds, timing.sampled)
    for problem, entry in zip(problems, found.problems, strict=True):
        if problem in timing.answers:
            verdict, seconds = timing.answers[problem]
            entry.peers = (entry.peers or {}) | {name: PeerAnswer(Verdict(verdict), seconds)}
