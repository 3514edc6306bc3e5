"""Threads, processes, the GPU, Dask and the clock. Nothing here knows any mathematics."""
