"""The tables of a parts analysis, from its document alone."""

from sepgpu.parts.tables.all_classes import of_correlations, of_cuts, overall
from sepgpu.parts.tables.one_class import of_class
from sepgpu.parts.tables.styles import of_styles

__all__ = ["of_class", "of_correlations", "of_cuts", "of_styles", "overall"]
