"""R's model formulas. A formula is parsed and interpreted here, and is never run as Python.

`syntax` makes a tree, and `terms` expands it. `variables` evaluates each variable on a table, in
the `exact` arithmetic. Constants and columns meet at a `precision`, and
`categories` makes `factors`. `coding` makes the design matrix, and `reading` ties these together.
"""
