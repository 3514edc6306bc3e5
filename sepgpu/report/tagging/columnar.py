"""Parquet and Feather."""

from __future__ import annotations

import json
from importlib import import_module
from typing import Any

import pyarrow as pa
from pyarrow import parquet as arrow_parquet

from sepgpu.data.readers import parquet
from sepgpu.data.tables import arrow_tables
from sepgpu.report.tagging.frame import Frame, Variable
from sepgpu.report.tagging.job import Job, Marks, Write


def read(job: Job) -> Frame:
    """An index that pandas stored without a name comes first, as the rows' names."""
    table = parquet.to_arrow(job.source)
    classes = arrow_tables.class_names(table.schema)
    variables = []
    for name, column in zip(table.column_names, table.unify_dictionaries().columns, strict=True):
        column = _periods_by_name(column.combine_chunks(), table.field(name))
        names = classes.get(name, []) if pa.types.is_integer(column.type) else []
        name = name if name in job.table.names else ""
        variables.append(Variable(name, column, value_labels=dict(enumerate(names))))
    return Frame(sorted(variables, key=lambda variable: bool(variable.name)))


def _periods_by_name(values: Any, field: Any) -> Any:
    """pandas stores a period as a count. Arrow knows the type only once pandas has declared it."""
    about = field.metadata or {}
    if getattr(field.type, "extension_name", "") == "pandas.period":
        values, unit = values.storage, field.type.freq
    elif about.get(b"ARROW:extension:name") == b"pandas.period":
        unit = json.loads(about[b"ARROW:extension:metadata"])["freq"]
    else:
        return values
    period = import_module("pandas").Period
    counts = values.to_pylist()
    return pa.array([n if n is None else str(period(ordinal=n, freq=unit)) for n in counts])


def extender(job: Job) -> Write:
    """The types stay, and so does what pandas or Hugging Face wrote into the schema."""
    table = parquet.to_arrow(job.source)
    names, metadata = job.make_room(table.column_names), table.schema.metadata or {}
    for old, new in zip(table.column_names, names, strict=True):
        for library in {b"pandas", b"huggingface"} & metadata.keys() if old != new else ():
            metadata[library] = metadata[library].replace(f'"{old}"'.encode(), f'"{new}"'.encode())
    return _writer(table.rename_columns(names).replace_schema_metadata(metadata), job)


def writer(frame: Frame, job: Job) -> Write:
    fields, arrays = [], []
    for name, variable in zip(job.distinct(frame.names), frame.variables, strict=True):
        job.note_undeclared(variable)
        about = _metadata(variable)
        variable = job.unlabelled(variable)
        if variable.missing_codes:
            variable = job.as_text(variable)
        arrays.append(variable.values)
        fields.append(pa.field(name, variable.values.type, metadata=about))
    return _writer(pa.table(arrays, schema=pa.schema(fields)), job)


def _metadata(variable: Variable) -> dict[str, str]:
    """Labels and user-missing values, for which Arrow has no place of its own."""
    about = {"label": variable.label} if variable.label else {}
    if variable.value_labels:
        about["value_labels"] = json.dumps(list(variable.value_labels.items()))
    if variable.missing_ranges:
        about["missing_ranges"] = json.dumps(variable.missing_ranges)
    return about


def _writer(table: Any, job: Job) -> Write:
    def write(marks: Marks) -> bytes:
        whole, out = table, pa.BufferOutputStream()
        for name, marked in marks.items():
            whole = whole.append_column(name, pa.array(marked))
        if job.suffix in (".feather", ".arrow"):
            with pa.ipc.new_file(out, whole.schema) as file:
                file.write_table(whole.unify_dictionaries())
        else:
            arrow_parquet.write_table(whole, out)
        return out.getvalue().to_pybytes()

    return job.rehearsed(write)
