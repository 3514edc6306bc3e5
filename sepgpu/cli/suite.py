"""`sepgpu suite`: time every shape of problem beside its peers."""

from itertools import chain
from subprocess import CalledProcessError
from typing import Annotated

from typer import Argument, Option

from sepgpu import files
from sepgpu.cli import options
from sepgpu.cli.inputs import data_files
from sepgpu.cli.outputs import Outputs
from sepgpu.errors import InputError


def suite(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[WORKLOAD]...", help="Names, or their beginnings. [default: all]"),
    ] = None,
    gpu: Annotated[
        bool, Option("--gpu", help="Take the GPU measurements on MNIST instead.")
    ] = False,
    peer_limit: Annotated[
        float, Option(min=0, metavar="SECONDS", help="Stop a peer after this long; 0 runs none.")
    ] = 300,
    device: options.Device = options.DeviceName.auto,
    json_file: options.JsonFile = None,
) -> None:
    """Time sepgpu beside its fastest peer, on many shapes of problem."""
    outputs = Outputs(json_file, inputs=chain(data_files("mnist"), data_files("fashion_mnist")))

    from dataclasses import replace

    from sepgpu.bench import suite as timing
    from sepgpu.bench.workloads import WORKLOADS
    from sepgpu.documents import machine
    from sepgpu.report import speed, terminal

    if gpu and names:
        raise InputError("--gpu measures MNIST alone: name no workload")
    if gpu:
        _gpu(device.value, outputs)
        outputs.exit()
    for name in names or ():
        if not any(workload.name.startswith(name) for workload in WORKLOADS):
            known = ", ".join(workload.name for workload in WORKLOADS)
            raise InputError(f"no workload starts with {name!r}: choose from {known}")
    rows = []
    for workload in (w for w in WORKLOADS if w.name.startswith(tuple(names or [""]))):
        terminal.notice(f"timing {workload.name}")
        try:
            chosen = workload if peer_limit else replace(workload, peers=())
            rows.append(timing.measure(chosen, device.value, peer_limit))
        except InputError as error:
            terminal.notice(f"{workload.name} is left out: {error}", "bold")
        except CalledProcessError as error:
            terminal.notice(f"{workload.name} is left out: it failed ({error.stderr})", "bold")
        _save(outputs, workloads=rows)
    terminal.table(speed.table(rows))
    terminal.say(machine.describe().sentence)
    outputs.exit()


def _gpu(choice: str, outputs: Outputs) -> None:
    from sepgpu.bench import gpu
    from sepgpu.data import sources
    from sepgpu.engine.runtime import devices
    from sepgpu.kernels import device
    from sepgpu.report import terminal

    backend, name = None, "cpu"
    if choice != "cpu":
        try:
            backend = devices.start_opening().result()
            name = backend.name
        except Exception as error:  # CUDA can fail at import, in the driver or in any library
            if choice == "cuda":
                raise device.no_gpu(device.describe_failure(error)) from error
            name = f"cpu (no GPU: {device.describe_failure(error)})"
    lines = {"device": name}
    terminal.say(f"device: {name}")
    for measured, value in gpu.measure(sources.load("mnist"), "mnist", backend):
        terminal.say(f"{measured}: {value}")
        lines[measured] = value
        _save(outputs, measurements=lines)


def _save(outputs: Outputs, **measured: object) -> None:
    from sepgpu.documents import machine

    if outputs.json_file:
        with outputs.writing():
            files.write_json(outputs.json_file, {"machine": machine.describe(), **measured})
