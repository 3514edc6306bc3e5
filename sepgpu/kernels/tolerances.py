"""Every tolerance of the search. They steer it; none of them can decide a verdict."""

# The batched Newton search. Ridges are relative to the mean squared length of a row.
WORKING_ROWS_PER_COLUMN = 2.3
FIRST_ROWS = 0.22  # the first working set's share of the full size
CHEAP_ROWS = 160  # so few cost less than another step, so no working set is smaller
GROWTH = 1.3  # of the working set in each step, up to the full size
CANDIDATES = 3.5  # rows that compete for each place in the working set
FIRST_RIDGE = 0.2
RIDGE_SHRINK = 0.3
# A large working set takes several steps to find the worst lines, so its ridge falls more slowly.
LARGE_ROWS = 512
LARGE_FIRST_RIDGE = 0.5
LARGE_RIDGE_SHRINK = 0.4
SCORED_ROWS = 500  # lines for each one in the working set, beyond which a larger set saves passes
LAST_RIDGE = 3e-5  # a conflict must persist down to here
LEAST_RIDGE = 2e-8  # by here float32 has done what it can
CREEPING_RIDGE = 5e-6  # below this, a short step is a sign of a gap too thin for float32
IDLE_STEPS = 12  # such ones, or at the least ridge, for the working set to catch up
SLIGHT_PENALTY = 0.03  # the ridge term's share of the loss, below which it hardly matters
NO_PENALTY = 0.005  # the same share, below which a conflict is all but certain
SETTLED_LOSS = 2  # a step that divides the loss by more is still taking in new rows
STEADY_LOSS = 0.02  # the share of the loss that a converged step may still remove
FLOAT32_DAMPING = 1e-6  # added to a Gram matrix's diagonal, relatively, to keep it definite
FLOAT32_GAP = 1e-7  # a gap must be this wide, relative to |w|₁, to be worth proving
CONJUGATE_RESIDUAL = 0.01
LARGEST_STEP = 1e12
TINY = 1e-30
RARE_COLUMN = 0.1  # a column that so few rows fill can often be left out of a working set
RAREST_COLUMN = 0.005  # and one that so few fill adds little to the size that the set needs,
BUSY_SHARE = 0.85  # though at least this share of all the columns in use counts
WORTH_NARROWING = 0.8  # the share of columns in use, below which leaving the others out pays
WORTH_UPDATING = 0.8  # the share of a working set that may change, and its Gram matrix be updated
MOST_UPDATED = 3  # working sets' worth of changes, after which rounding has built up
DUAL_ROWS = 0.9  # lines for each column, below which their own Gram matrix is the cheaper

# The interior-point method.
START = 1e5  # the first slacks; from small ones, large weights are many short steps away
FLOAT64_DAMPING = 1e-15
CONFLICT_GAP = 1e-2  # the relative duality gap at which the weights are first tried as a conflict
DUAL_DOUBT = 30  # turns the dual residual into such a gap
LEAST_GAP = 1e-13
MOST_DAMPING = 1e-6
SOLID_MARGIN = 0.1  # of the 1 that the LP asks for: enough to stop at
NEARLY_DEPENDENT = 1e-5  # a column whose residual is this small, relatively, is magnified
NO_STEP = 1e-3

# Peeling.
RESTORED_MARGIN = 1e-3  # of a settled row, relative to the size of its terms

# Shrinking a conflict to a core.
PROJECTION_DAMPING = 10  # added to a Gram matrix's diagonal, in units of its last place
DEPENDENT = 1e-12  # a column whose residual is this small, relatively, adds nothing
KEPT_WEIGHT = 0.03  # a line whose weight a projection cuts to this share leaves the conflict
TIE = 1e-13  # added to each weight in a ratio test, so that the largest pivot wins a tie
PIVOT = 1e-9
ZERO_WEIGHT = 1e-9

# The exact stages.
ZOOM = 1e-13  # the most that one round magnifies a direction is the inverse of this
OUTSIDE_SPAN = 1e-9  # a row that is nearer to a span is tested exactly

# Clarabel's reduced LP.
DOUBTFUL_MARGIN = 1e-11  # how far off a margin in floats may be, relative to the size of its terms

# The widest margin.
NEARLY_NEAREST = 1.001  # margins are approximate, so rows this near to the least one may count
TIGHT_MARGIN = 1e-6  # bounds this close, relatively, are left as they are
SHARP_MARGIN = 1e-9  # and bounds this close seldom leave a superfluous row in the support
