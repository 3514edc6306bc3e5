"""The tolerances of the searches that keep lines sparse. None of them can decide a verdict."""

# Narrowing a conflict.
SLIGHT_PENALTY = 0.03  # the ridge term's share of the loss, below which a conflict is likely
DROPPED = 0.12  # of the columns, in each round
NEAR_MARGIN = 4.0  # a line with a lower one may be needed in the conflict

# The centre.
ROUGH_RESIDUAL = 1e-3  # of conjugate gradients, relatively, while Newton's method is on its way
FINE_RESIDUAL = 1e-9  # and in its last step
DAMPING = 1e-14  # added to the Hessian's diagonal, relatively
SPARSE_DAMPING = 1e-12  # the same for a sparse factor, which is not tried again
KEPT_SHARE = 0.3  # a line whose weight a step leaves at this share or more stays in the conflict
STEADY_SHARE = 0.85  # and one that keeps this share has converged
FIRST_FAR = 100.0  # the margin from which a line that still rises is taken to be separated
LAGGING = 0.1  # such lines leave once the others that rise are so few beside them,
RIPE = 300  # or once a margin is this many times as far
FARTHER = 100  # what the first far margin is multiplied by, each time that it proves too low

# Elimination.
BUSY_COLUMN = 0.2  # one that fills this share of the lines is never in the triangle
MOST_GROWTH = 1e4  # of an error, on its way through the triangle
FLAT = 1e-6  # a direction along which the lines are this small, relatively, is examined exactly
NO_FACTOR = 1e-10  # a factor of a direction this small, relatively, is rounding
SIMPLE_FACTOR = 1e-9  # one this near to a simple fraction, relatively, is tried as that fraction
NO_ENTRY = 1e-14  # one this small is dropped

# Separation that a computation's rounding hides.
MOST_NOISE = 5e-5  # of a column's range: more could not be told from a narrow overlap
WITHIN_NOISE = 8  # a root mean square of this many times the noise is still noise
ABOVE_NOISE = 40  # a single value of this many times the noise is not
FAR_ABOVE_NOISE = 20.0  # the margin at which the centre sets a line aside, when noise is walled in
SURE_ENTRY = 2  # times the noise: a direction's entry that is larger is its own
ENDING_ENTRY = 100  # times that: an entry at which a dependence among columns can end
HEAVY_WEIGHT = 300  # times the noise: a line with less of the weights may not be tied
LEAST_HEIGHT = 1e-6  # of a nearly separated line that is looked for, in search units

# The widest margin.
FIRST_PULL = 10.0  # towards margins of 1, for rows of length 1
PULL_GROWTH = 3.0
EASY_PULL = 1e3  # beyond this, conjugate gradients slow down, so it grows only for want of progress
MOST_PULL = 1e4  # when solving for the weights, which repeated rows leave undetermined
SETTLED_SUPPORT = 0.02  # the share of it that may still change, when the pull grows
PROGRESS = 0.7  # the share of the gap between the bounds that a good round leaves
MARGIN_RESIDUAL = 0.1  # of conjugate gradients, relatively
MARGIN_GRADIENT = 0.3  # of a round's first gradient, at which the round ends
BUSY_SQUARES = 10.0  # times the mean: a column with a larger sum of squares is scaled down
