"""Estimates beside the proofs: linear probes, suspect labels, and planes on test rows."""
