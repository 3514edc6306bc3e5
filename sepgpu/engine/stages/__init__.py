"""The steps of the pipeline. Each takes a list of findings, and returns them further on."""
