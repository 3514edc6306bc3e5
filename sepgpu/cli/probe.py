"""`sepgpu probe`: how separable each of several sets of features is."""

from __future__ import annotations

from itertools import chain
from typing import Annotated

from typer import Argument, Option

from sepgpu.cli import options
from sepgpu.cli.help import Group
from sepgpu.cli.inputs import data_files
from sepgpu.cli.outputs import Outputs
from sepgpu.cli.session import INTERRUPTED
from sepgpu.data.options import ReadingOptions


@options.with_reading_but("array")
def probe(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Files, folders or names, such as one for each layer."),
    ],
    *,
    arrays: Annotated[
        list[str] | None,
        Option(
            "--array",
            metavar="KEY",
            help="Only this array. Repeatable. [default: all]",
            rich_help_panel=Group.READING,
        ),
    ] = None,
    reading: ReadingOptions,
    seed: Annotated[int, Option(metavar="N", help="Seeds the shuffle and the held-out rows.")] = 0,
    time_limit: options.TimeLimit = None,
    device: options.Device = options.DeviceName.auto,
    json_file: options.JsonFile = None,
    report_file: options.ReportFile = None,
) -> None:
    """Compare layers: separable pairs, a shuffled control, margin and held-out accuracy."""
    inputs = chain.from_iterable(data_files(source, reading.labels) for source in sources)
    outputs = Outputs(json_file, report_file, inputs=inputs)

    from sepgpu.probes import layers
    from sepgpu.probes.sources import listed
    from sepgpu.report import probes, terminal

    prober = layers.Prober(device.value, time_limit, seed, terminal.notice)
    every, told, interrupted = listed(sources, arrays or (), reading), set[str](), False
    try:
        with terminal.progress("sets of features", len(every)) as advance:
            for features in every:
                dataset = features.read()
                for notice in (notice for notice in dataset.notices if notice not in told):
                    terminal.notice(notice, "bold")
                told.update(dataset.notices)
                prober.add(features.name, dataset)
                advance(1)
    except KeyboardInterrupt:
        if not prober.probes:
            raise
        interrupted = True
    document = prober.document(interrupted)
    outputs.save(document)
    terminal.notice(f"device: {document.device_name}")
    probes.show(document)
    if interrupted:
        terminal.notice("Interrupted: the finished results are kept.", "bold")
        outputs.exit(INTERRUPTED)
    outputs.exit(int(not all(result.finished for result in document.results)))
