"""`sepgpu model`: does a regression have finite estimates, and which does it lack?

`checking` runs the engine on a model's constraints, and `signs` says which way each infinite
coefficient goes. `schema` is the JSON of a `result`, and `words` tells it to a statistician.
"""
