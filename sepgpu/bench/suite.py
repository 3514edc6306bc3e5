"""Timing each workload beside its peers, through the command line and through the Python API."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, CalledProcessError
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter, sleep
from typing import Any

import psutil
from msgspec.structs import replace

from sepgpu import api
from sepgpu.bench import peers
from sepgpu.bench.workloads import Workload
from sepgpu.data.dataset import Dataset
from sepgpu.engine.findings import Verdict
from sepgpu.engine.results import Result

SEPGPU = (sys.executable, "-m", "sepgpu")
REPEAT_SECONDS = 4  # a quick measurement is repeated for about this long, and the median is kept
BRIEF_SECONDS = 0.5  # or for this long, where the workload is not `repeated`
_PEER_IMPORTS = {"clarabel": "cvxpy", "logistic": "sklearn.linear_model"}  # the others are HiGHS


def measure(workload: Workload, device: str, peer_limit: float) -> dict[str, Any]:
    """Seconds, memory and verdicts. Clarabel's ruling and the proofs are in every time of ours."""
    with TemporaryDirectory() as name:
        source = workload.source(Path(name))
        dataset, results = api.load(source), list[Result]()
        kinds: dict[str, Any] = {
            "all_pairs": workload.all_pairs,
            "one_vs_rest": workload.one_vs_rest,
            "explain": workload.explain or None,
        }

        def through_api() -> None:
            results.clear()
            for split in workload.splits:
                part = dataset.split(split)  # as plain arrays, so that nothing is cached
                results.extend(api.check_all(part.X, part.codes, device=device, **kinds))

        opening = ["check"] if workload.explain else ["bench", "--data"]
        command = [*SEPGPU, *opening, source, "--device", device]
        command += [f"--{kind.replace('_', '-')}" for kind, wanted in kinds.items() if wanted]
        command += [f"--split={split}" for split in workload.splits if split]
        peaks = list[int]()
        peers.warm_up("clarabel")
        row: dict[str, Any] = {"name": workload.name, "target": workload.target}
        row["cli"] = typical(lambda: peaks.append(process(command)), _patience(workload))
        row["api"] = typical(through_api, _patience(workload))
        row["megabytes"] = max(peaks) / 1e6
        row["verdicts"] = {v.value: sum(r.verdict == v for r in results) for v in Verdict}
        if workload.verify:
            process([*command, "--certificates", name])
            row["verify"] = typical(lambda: process([*SEPGPU, "verify", source, name]))
    return row | _fastest_peer(workload, dataset, results, peer_limit)


def _patience(workload: Workload) -> float:
    return REPEAT_SECONDS if workload.repeated else min(BRIEF_SECONDS, REPEAT_SECONDS)


def typical(action: Callable[[], object], seconds: float | None = None) -> float:
    """The median time of an action that is repeated for about `seconds`."""
    times: list[float] = []
    while sum(times) < (seconds or REPEAT_SECONDS) and len(times) < 200:
        start = perf_counter()
        action()
        times.append(perf_counter() - start)
    return median(times)


def process(command: Sequence[str], environment: dict[str, str] | None = None) -> int:
    """Run a command to its end, and return its peak resident memory in bytes.

    That includes what the processes that it starts hold by themselves.
    Any status but 0 is an error, whose `stderr` is the command's last line there.
    """
    peak = others = 0
    with TemporaryFile() as errors:
        with psutil.Popen(command, stdout=DEVNULL, stderr=errors, env=environment) as child:
            for look in count(1):
                if child.poll() is not None:
                    break
                with suppress(psutil.Error):
                    if look % 10 == 0:  # this is slow enough to disturb the timing
                        others = sum(own.memory_full_info().uss for own in child.children())
                    peak = max(peak, child.memory_info().rss + others)
                sleep(0.01)
        if child.returncode:
            errors.seek(0)
            last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise CalledProcessError(child.returncode, command, stderr=last)
    return peak


def _fastest_peer(
    workload: Workload, dataset: Dataset, results: list[Result], limit: float
) -> dict[str, Any]:
    if not workload.peers:
        return {}
    splits = [s for s in workload.splits for _ in range(len(results) // len(workload.splits))]
    ours = {replace(r.finding.problem, split=s): r for r, s in zip(results, splits, strict=True)}
    timings, task = {}, peers.EXPLAINING * workload.explain
    for name in workload.peers:
        timings[name] = timing = peers.time(
            name + task, dataset, list(ours), workload.sample, limit=limit
        )
        limit = min(limit, 1.1 * timing.wall + 1)  # a slower peer need not finish
    name, timing = min(timings.items(), key=lambda item: (not item[1].finished, item[1].seconds))
    seconds = timing.seconds
    if len(ours) == 1 and seconds < 1:  # too quick for a pool of processes to be fair
        X, signs = peers.signed_rows(dataset, next(iter(ours)))
        seconds = typical(lambda: peers.solve(name + task, X, signs), _patience(workload))
    importing = [sys.executable, "-c", f"import {_PEER_IMPORTS.get(name, 'scipy.optimize')}"]
    right = {p: len(r.separated_rows or ()) if task else r.verdict for p, r in ours.items()}
    return {
        "peer": name,
        "peer_seconds": seconds,
        "peer_start": typical(lambda: process(importing), min(BRIEF_SECONDS, REPEAT_SECONDS)),
        "peer_finished": timing.finished,
        "peer_ran": len(timing.answers),
        "peer_differs": sum(found != right[p] for p, (found, _) in timing.answers.items()),
    }
