"""A matrix in R, or any column of lists, stands in a term for each of its own columns."""

from dataclasses import replace
from functools import cache
from itertools import product
from math import prod

from sepgpu.data.formulas.syntax import Node, fault
from sepgpu.data.formulas.terms import MOST_PRODUCTS, Terms
from sepgpu.data.tables.columns import Column, ListColumn
from sepgpu.data.tables.table import SourceTable


def spread(table: SourceTable, expanded: Terms) -> tuple[SourceTable, Terms]:
    """The table with `m[0]`, `m[1]` and so on added, and the terms with those in place of `m`."""
    if table.written:  # it holds no lists
        return table, expanded
    read = cache(table.column)
    table = replace(table, column=read)
    alone = {
        variable.word for term in expanded.terms for variable in term if variable.kind == "name"
    }
    names, width = list(table.names), len(table.names)
    added: list[Column] = []
    elements: dict[Node, list[Node]] = {}
    for j, name in enumerate(table.names):
        if name in alone and isinstance(column := table.read(j), ListColumn):
            if table.names.count(name) > 1:  # that is reported later
                continue
            with table.reporting(j):
                parts = column.elements()
            own = [f"{name}[{k}]" for k in range(len(parts))]
            elements[Node("name", word=name)] = [Node("name", word=word) for word in own]
            names += own
            added += parts
    if not added:
        return table, expanded
    choices = [[elements.get(v, [v]) for v in term] for term in expanded.terms]
    if sum(prod(map(len, term)) for term in choices) > MOST_PRODUCTS:
        raise fault(f"expands past the limit of {MOST_PRODUCTS:,} terms: use fewer interactions")
    wider = replace(
        table, names=names, column=lambda j, text: read(j, text) if j < width else added[j - width]
    )
    return wider, expanded._replace(terms=[term for each in choices for term in product(*each)])
