"""The stages, in order. A finding passes by each stage that has nothing to do for it."""

from sepgpu.engine.analyses import ANALYSES
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.analyse import Analyse
from sepgpu.engine.stages.batched import Means, Newton
from sepgpu.engine.stages.constant import Constant
from sepgpu.engine.stages.forked import Forked
from sepgpu.engine.stages.one_by_one import Interior, LeastSquares, Wolfe, Zoom
from sepgpu.engine.stages.prove import ProveCores, ProvePlanes
from sepgpu.engine.stages.rule import RuleInFull, RuleOnCores, RuleOnPlanes
from sepgpu.engine.stages.shrink import Shrink
from sepgpu.engine.stages.softmax import Layers
from sepgpu.engine.stages.sparse import Conjugate, Magnify, Subtable
from sepgpu.engine.stages.stage import Stage
from sepgpu.engine.workspace import Workspace

STAGES: tuple[type[Stage], ...] = (
    Constant,
    # A small part of a sparse table may settle it before anything is made dense.
    Subtable,
    # In float32, in batches, on one copy of the rows. What these propose is proved in batches too.
    Means,
    ProvePlanes,
    Newton,
    Layers,
    ProvePlanes,
    Shrink,
    ProveCores,
    # Ever stronger and slower. These ask the checker as they go, and the last one always ends.
    LeastSquares,
    Conjugate,
    Interior,
    Magnify,
    Zoom,
    Wolfe,
    # Clarabel's second opinion.
    RuleOnPlanes,
    RuleOnCores,
    RuleInFull,
)
# Those that settle most problems of a large run, and never take long over one.
QUICK = (Newton, ProvePlanes, Shrink, ProveCores, RuleOnPlanes, RuleOnCores)


def stages(workspace: Workspace) -> list[Stage]:
    """Those that this run needs, and then its analyses."""
    every = [stage(workspace) for stage in STAGES]
    every += [Analyse(workspace, analysis) for analysis in ANALYSES]
    later = (Phase.RULE, Phase.EXPLAIN) if workspace.settings.proofs_only else ()
    needed = [stage for stage in every if stage.phase not in later and stage.needed()]
    first = next((k for k, stage in enumerate(needed) if isinstance(stage, Newton)), None)
    if first is not None and Forked.pays(workspace):
        needed.insert(first, Forked(workspace, [s for s in needed[first:] if isinstance(s, QUICK)]))
    return needed
