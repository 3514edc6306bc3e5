"""Decisions: separability, and how the parts of an image predict each other."""
