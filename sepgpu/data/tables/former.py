"""Tables as release 0.1 read them by default, which its certificates were made for."""

from contextlib import suppress
from dataclasses import replace

from sepgpu.data.dataset import Dataset
from sepgpu.data.labels import RawLabels
from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables import design, roles
from sepgpu.data.tables.table import SourceTable
from sepgpu.errors import InputError

_LABEL_NAMES = ("label", "class", "target", "y")


def to_dataset(
    table: SourceTable, options: ReadingOptions, given: RawLabels | None, fingerprint: str | None
) -> Dataset:
    """Read a table: with the former defaults as options, if that gives `fingerprint`."""
    if fingerprint is not None:
        with suppress(InputError):
            spelled_out = _former_options(table, options, labelled=given is not None)
            if spelled_out != options:
                data = design.to_dataset(table, spelled_out, given)
                if data.fingerprint == fingerprint:
                    return data
    return design.to_dataset(table, options, given)


def _former_options(table: SourceTable, options: ReadingOptions, labelled: bool) -> ReadingOptions:
    names = table.names
    dropped = roles.find(options.drop, names, "--drop")
    if not options.columns and set(roles.row_names(table, options)).difference(dropped):
        options = replace(options, keep_row_names=True)
    label = roles.label(names, options, _LABEL_NAMES)
    if not labelled and label != roles.label(names, options):
        unique = names.count(names[label]) == 1
        options = replace(options, label=names[label] if unique else str(label))
    return options
