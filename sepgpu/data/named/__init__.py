"""Data sets that are asked for by name."""
