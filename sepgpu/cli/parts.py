"""`sepgpu parts`: how well one part of an image predicts the other."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sepgpu import files
from sepgpu.cli import options
from sepgpu.cli.help import Group
from sepgpu.cli.inputs import data_files, require_outside_images
from sepgpu.cli.outputs import Outputs
from sepgpu.cli.session import announce
from sepgpu.data.options import ReadingOptions
from sepgpu.errors import InputError

if TYPE_CHECKING:
    from sepgpu.parts.schema import PartsDocument


@options.with_reading
def parts(
    *,
    source: options.Data = None,
    cut: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="top-bottom and left-right (the default), diagonal, anti-diagonal, "
            "centre-surround, all, angle:DEGREES, sweep[:N], or a mask file. Repeatable.",
        ),
    ] = None,
    components: Annotated[int, Option(metavar="K", help="Components kept in each part.")] = 5,
    per_class: Annotated[
        str | None,
        Option(
            metavar="N|all",
            help="Images of each class. [default: the essay's sample of MNIST, all of other data]",
        ),
    ] = None,
    rows: Annotated[
        Path | None, Option(metavar="FILE", help="Rows of the training split, one a line, from 0.")
    ] = None,
    resamples: Annotated[
        int, Option(metavar="N", help="Bootstrap samples and permutations for each result.")
    ] = 0,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Compare with the linear method: kernel-pca, umap, mlp or all. Repeatable.",
        ),
    ] = None,
    styles: Annotated[
        int,
        Option(
            metavar="N",
            help="Sort each class into N styles, and analyse each style too.",
            show_default=False,
        ),
    ] = 0,
    sweep: Annotated[int, Option(metavar="K", help="The scree plots' and sweeps' last k.")] = 20,
    shape: Annotated[
        str | None,
        Option(
            metavar="HxW[xC]",
            help="The images' shape, for flat rows.",
            rich_help_panel=Group.READING,
        ),
    ] = None,
    reading: ReadingOptions,
    seed: Annotated[int, Option(metavar="N", help="Seeds every random draw.")] = 0,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write every figure as PNG.", rich_help_panel=Group.SAVING),
    ] = None,
    json_file: options.JsonFile = None,
    report_file: options.ReportFile = None,
    device: options.Device = options.DeviceName.auto,
) -> None:
    """Measure how well one part of an image predicts the other."""
    if rows and per_class:
        raise InputError("--rows and --per-class both choose the images: give one")
    if per_class is not None and not re.fullmatch(r"all|[1-9]\d{0,17}", per_class):
        raise InputError(f"bad --per-class {per_class!r}: give a positive number, or all")
    if shape is not None and not re.fullmatch(r"\d{1,9}([x×,]\d{1,9}){1,2}", shape):
        raise InputError(f"bad --shape {shape!r}: write it as 28x28 or 32x32x3")
    if reading.record() and source is None:
        raise InputError("options such as --label and --drop describe your own data: give --data")
    inputs = data_files(source, rows, reading.labels, *(cut or ()))
    outputs = Outputs(json_file, report_file, out, inputs=inputs)
    require_outside_images(out, source)

    from sepgpu.kernels.device import choose_jax, keep_jax_on_cpu

    keep_jax_on_cpu(device.value)  # before anything imports JAX

    from sepgpu.data import sources
    from sepgpu.parts import analysis, cuts, document, essay, gallery, models, sampling
    from sepgpu.parts.styles import find as find_styles
    from sepgpu.report import terminal

    outputs.reserve(gallery.is_figure_name)
    methods = [
        m for name in method or () for m in (models.available() if name == "all" else [name])
    ]
    notices = []

    def notify(notice: str) -> None:
        notices.append(notice)
        terminal.notice(notice)

    if "all" in (method or ()) and "umap" not in methods:
        notify("UMAP is left out: pip install umap-learn adds it.")
    recipe = analysis.Recipe(
        components,
        sweep,
        resamples,
        tuple(methods),
        seed,
        pictures=bool(out or json_file or report_file),
        styles=styles,
    )
    chosen = choose_jax(device.value)
    if device is options.DeviceName.auto:
        terminal.notice(f"device: {'cpu' if chosen.platform == 'cpu' else chosen.device_kind}")
    data = announce(
        sources.default_data()
        if source is None
        else sources.read(source, reading, need_labels=False)
    )
    asked = tuple(map(int, re.findall(r"\d+", shape))) if shape else None
    image_shape = cuts.image_shape(asked, data.matrix.shape[1], data.image_shape)
    all_cuts = cuts.expand(cut or cuts.DEFAULT, image_shape)

    if rows or (data.name == "mnist" and not per_class):
        classes = sampling.listed(data, rows or essay.ROWS)
        sample = "essay" if essay.is_sample(data, classes) else "listed"
    else:
        count = None if per_class in (None, "all") else int(per_class or 0)
        classes, sample = sampling.draw(data, count, seed), "drawn" if count else "all"
        if count and (short := sum(len(own) < count for own in classes.values())):
            notify(f"Classes with under {count} images ({short}) use all that they have.")

    began = time.perf_counter()
    with terminal.progress("classes and cuts", len(classes) * len(all_cuts)) as advance:
        results = analysis.analyse(data.matrix, classes, all_cuts, recipe, chosen, advance)
    styled = find_styles(data, classes, all_cuts, recipe, chosen) if styles else []
    seconds = time.perf_counter() - began
    found = document.build(data, sample, all_cuts, recipe, chosen, seconds, results, styled)
    found.data.notices += notices
    outputs.save(found)
    if outputs.folder:
        _save_figures(found, outputs.folder, outputs)
    _show(found)
    outputs.exit()


def _show(found: "PartsDocument") -> None:
    from sepgpu.parts import prose, tables
    from sepgpu.parts.schema import MOST_CUTS
    from sepgpu.report import terminal

    by_cut = len(found.cuts) <= MOST_CUTS
    terminal.say(f"{prose.headline(found)} {prose.run(found)}")
    terminal.say(prose.answer(found), "bold")
    terminal.say()
    for table in (*tables.overall(found, by_cut), *tables.of_styles(found, by_cut)):
        terminal.table(table)
    rest = "all k correlations" if by_cut else f"each of the {len(found.cuts)} cuts class by class"
    terminal.say(f"--report and --json give {rest}, and the weights.")


def _save_figures(found: "PartsDocument", folder: Path, outputs: Outputs) -> None:
    from sepgpu.documents.words import some
    from sepgpu.parts import gallery, prose
    from sepgpu.report import terminal

    written = set[str]()
    for name, content in gallery.drawn(found):
        with outputs.writing():
            files.write(folder / name, content)
            written.add(name)
    terminal.notice(
        " ".join([f"Wrote {len(written)} figures to {folder}.", *prose.left_out(found)])
    )
    with outputs.writing():
        if strangers := gallery.remove_earlier(folder, written):
            terminal.notice(f"Not from this run, and left in {folder}: {some(strangers, 5)}.")
