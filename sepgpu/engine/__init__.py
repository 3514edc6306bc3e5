"""Deciding problems. `pipeline` lists the stages, and docs/architecture.md follows one through."""
