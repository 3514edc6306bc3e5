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


def is_final(section: object) -> bool:
    """False for a section that more time would improve."""
    return all(analysis.is_final(section) for analysis in ANALYSES)
