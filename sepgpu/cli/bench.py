"""`sepgpu bench`: the paper's tables, timed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from importlib import import_module
from threading import Thread
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sepgpu.cli import options
from sepgpu.cli.help import Group
from sepgpu.cli.inputs import data_files
from sepgpu.cli.session import Session, announce
from sepgpu.cli.switches import with_switches
from sepgpu.data.options import ReadingOptions
from sepgpu.engine.runtime.executor import THREAD_NAME
from sepgpu.engine.switches import KIND_SWITCHES, RANKING, Asked
from sepgpu.errors import InputError

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.proof.problem import Problem
    from sepgpu.report.schema import Document


class PeerName(StrEnum):
    clarabel = "clarabel"
    highs = "highs"
    logistic = "logistic"


@options.with_reading
@with_switches(*KIND_SWITCHES, RANKING)
def bench(
    *,
    asked: Asked,
    splits: Annotated[
        list[str] | None,
        Option("--split", metavar="train|test|combined", help="Repeatable. [default: every split]"),
    ] = None,
    source: options.Data = None,
    reading: ReadingOptions,
    peer: Annotated[
        list[PeerName] | None,
        Option(
            help="Also time this solver, on the same cores. Repeatable.",
            rich_help_panel=Group.TIMING,
        ),
    ] = None,
    peer_sample: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Time the peers on N random problems only.",
            rich_help_panel=Group.TIMING,
        ),
    ] = None,
    warm: Annotated[
        bool,
        Option(
            "--warm", help="Solve everything again, for a warm time.", rich_help_panel=Group.TIMING
        ),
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
    if reading.record() and source is None:
        raise InputError("options such as --label and --drop describe your own data: give --data")
    if peer and "softmax" in asked.kinds:
        raise InputError("the peers solve only pairs and one-vs-rest: omit --peer or --softmax")
    inputs = data_files(source, reading.labels)
    session = Session(json_file, report_file, certificates, scheduler, inputs=inputs)
    here = "cpu" if scheduler else device.value  # a cluster's workers have their own GPUs
    dataset = announce(_load(source, reading, here, referee.value))

    from sepgpu.engine import run
    from sepgpu.engine.posing import pose
    from sepgpu.engine.settings import Settings
    from sepgpu.report import document

    analyses = dict.fromkeys(("removal", "max_margin"), asked.analyses[RANKING.keyword])
    settings = Settings(device.value, referee.value, time_limit, analyses)
    chosen: Sequence[str | None] = list(dict.fromkeys(splits or dataset.splits)) or [None]
    lone = [s for s in chosen if (dataset.split(s).counts > 0).sum() < 2]
    if not splits and 0 < len(lone) < len(chosen):
        session.notify(f"Left out, with only one class: the {' and '.join(map(str, lone))} split.")
        chosen = [split for split in chosen if split not in lone]
    problems = [
        p for split in chosen for p in pose(dataset, split, asked.kinds, (), session.notify)
    ]
    results = session.solve(dataset, problems, settings, resume=False)
    cold = perf_counter() - start
    found = session.document("bench", results)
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


def _load(source: str | None, reading: ReadingOptions, device: str, rulings: str) -> Dataset:
    """Arrays are inflated and hashed without the GIL, so the slow imports can run meanwhile.

    MNIST is known to be large, so its GPU starts then too.
    """
    from sepgpu.data import sources
    from sepgpu.engine import referee

    is_mnist = source in (None, "mnist")

    def import_solvers() -> None:
        with suppress(Exception):  # the run will meet the same error, and report it
            if device == "cuda" or (device == "auto" and is_mnist):
                import_module("sepgpu.engine.runtime.devices").start_opening()
            import_module("sepgpu.engine.run")
            if rulings != "off":
                referee.load()

    importing = Thread(target=import_solvers, name=THREAD_NAME)
    if is_mnist or str(source).endswith(".npz"):
        importing.start()
    dataset = sources.default_data() if source is None else sources.read(source, reading)
    Thread(target=lambda: dataset.fingerprint).start()  # which the results will need
    if importing.is_alive():  # one thread can be handed a module that another has half imported
        importing.join()
    return dataset


def _add_peer(
    found: Document,
    name: str,
    dataset: Dataset,
    problems: Sequence[Problem],
    sample: int | None,
) -> None:
    from sepgpu.bench import peers
    from sepgpu.report import terminal
    from sepgpu.report.schema import PeerAnswer, PeerTotal

    with terminal.progress(f"peer {name}", min(len(problems), sample or len(problems))) as advance:
        timing = peers.time(name, dataset, problems, sample, advance)
    found.peers[name] = PeerTotal(timing.seconds, timing.sampled)
    for problem, entry in zip(problems, found.problems, strict=True):
        if problem in timing.answers:
            verdict, seconds = timing.answers[problem]
            entry.peers = (entry.peers or {}) | {name: PeerAnswer(verdict, seconds)}
