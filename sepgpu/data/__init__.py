"""Labelled rows, and what their numbers mean.

`sources.load` reads what the user named, through `readers/` or `named/`, and `arrays.to_dataset`
reads Python objects. Whatever has named columns goes through `tables/`. All end in a `Dataset`.
"""
