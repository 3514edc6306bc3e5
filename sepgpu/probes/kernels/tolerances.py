"""Every tolerance of the probes. They shape estimates; none of them touches a verdict."""

# The basis.
NEGLIGIBLE_SPREAD = 1e-9  # of the largest: a direction with less variance is left out
ALIKE_UNITS = 1.25  # columns whose deviations differ by less gain nothing from standardising
UNLIKE_UNITS = 100  # those that differ by more are probably in different units
RANGE_SHARE = 0.02  # of half a column's range, added to its deviation

# The fit. Penalties are for rows whose mean squared distance from their centre is 1.
STRONGEST_PENALTY = 30.0
WEAKEST_PENALTY = 3e-5
CONVERGED = 3e-4  # the share of the loss that a finished fit may still expect to remove
ROUGHLY_CONVERGED = 3e-3  # the same, for a fit that only compares penalties or ranks rows
ENOUGH_DECREASE = 1e-4  # of what the slope promised, for a step to stand
LEAST_STEP = 1e-4
LEAST_CURVATURE = 1e-7  # of the cross-entropy, for each row
LOWEST_SCORE = -30.0  # below a row's highest. Lower ones would make slow, subnormal floats.

# Choosing a penalty.
LEAST_BELIEF = 0.02  # added to a held-out probability, so that wrong labels cannot set the penalty
HOPELESS = 1.03  # a held-out loss this many times the best one, will not recover
AS_GOOD = 1.15  # fits in different units whose held-out losses are this close are averaged

# Suspects.
LEAST_VOTE = 1e-6  # for a class that no neighbour has
