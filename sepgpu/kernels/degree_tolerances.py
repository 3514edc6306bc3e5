"""The tolerances of the searches for a softmax and for rows to remove. None decides anything."""

# A linear layer. Ridges are relative to the mean squared length of a row.
FIRST_RIDGE = 0.2
RIDGE_SHRINK = 0.3
LAST_RIDGE = 3e-5  # a conflict must persist down to here
LEAST_RIDGE = 2e-8  # by here float32 has done what it can
SLIGHT_PENALTY = 0.03  # the ridge term's share of the loss, below which it hardly matters
NO_PENALTY = 0.005  # the same share, below which a conflict is all but certain
SETTLED_LOSS = 1.2  # a step that divides the loss by more is still far from a conflict
STEADY_LOSS = 1.003  # and one that divides it by less has converged
LEAST_CONFLICT = 1.0  # the least loss that a conflict leaves
LAYER_DAMPING = 1e-5  # added to a preconditioner's diagonal, relatively, to keep it definite
RESIDUAL = 0.1  # the share of the gradient at which conjugate gradients stop
NEAR_MARGIN = 5  # a line below this may soon fall short,
NEAR_CURVATURE = 0.1  # so thorough steps give it up to this share of a short line's curvature

# Rows to remove. A line that falls short by the reach, in margins, costs a sixteenth.
REACHES = (4.0, 1.5, 0.15)  # at first, when the sharpening begins, and at last
SHARPENING = 0.8  # the share of the steps after which it begins
TRIMMING_RIDGES = (1e-4, 1e-7, 1e-9)  # at first, after the opening, and at last
OPENING = 0.03  # as a share of the steps
TRIMMING_LAYER_RIDGES = (3e-4, 1e-7)  # at first and at last; its steps are less exact
TRIMMING_DAMPING = 5e-6

# Packing cores.
LEAST_PRICE = 0.03  # added to each row's price, so that a small core is a cheap one
SHARE_ERROR = 1e-4  # how far off the linear programme's sums may be
LEAST_GAIN = 0.02  # in rows: a round that adds less to the bound has stalled

# The rank behind `chance`.
FLAT = 1e-11  # on a Gram matrix with a unit diagonal
