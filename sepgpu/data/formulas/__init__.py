"""R's model formulas. A formula is parsed and interpreted here, and is never run as Python.

`syntax` makes a tree, and `terms` expands it. `variables` evaluates each variable on the columns
in `scope`, in the `exact` arithmetic, with `comparisons` at each column's `precision`, and with
`categories` for the functions of `factors`. `coding` makes the design matrix, and `reading` ties
these together.
"""
