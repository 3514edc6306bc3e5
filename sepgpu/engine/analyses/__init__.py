"""What is worked out after a verdict, in this order."""

from sepgpu.engine.analyses import explanation, margin, near_separation, removal, rounding
from sepgpu.engine.analyses.analysis import Analysis

ANALYSES: tuple[Analysis, ...] = (
    explanation.Explanation(),
    near_separation.NearSeparation(),
    margin.Margin(),
    removal.RowsToRemove(),
    rounding.Rounding(),
)
