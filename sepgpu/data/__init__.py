"""Readers, named data sets, and what a number means."""
