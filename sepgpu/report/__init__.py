"""The documents of `bench` and `check`, and all that is shown of any command's document.

`schema` says what a document holds. `document` and `evidence` build one from the engine's
results, and `saved` reads one from a file. Every other module shows a document, and knows the
schema alone.
"""
