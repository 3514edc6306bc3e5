"""The formats of `--tag`. Each module that `tagged.py` lists has three functions.

`extender` adds columns to a source of its own format, or gives None. Otherwise the source's `read`
makes a `Frame` for the target's `writer`. Either way, whatever cannot be kept is refused at once,
and the result is a function from the new columns to the file's bytes.

Here every cell stays as it is stored. `data/readers` give what the cells mean: there an infinity is
missing, and `1.10` is `1.1`.
"""
