"""Every tolerance of the parts analysis."""

# Cuts and signs.
ON_THE_CUT = 1e-9  # a pixel's centre this near a cut lies on it, and goes to the second part
SIGN_TIE = 1e-3  # entries this close in size, relatively, are equally large

# The eigensolver.
EIGEN_ERROR = 1e-6  # what the main fit iterates down to
RESAMPLE_ERROR = 3e-3  # the same for a resample: far below the sampling error that it measures
START_ERROR = RESAMPLE_ERROR / 100  # and for the whole sample, which the resamples start from
FILTER_EDGE = 0.97  # the filter damps nothing above this share of the last wanted eigenvalue
BASIS_NOISE_EPSILONS = 4  # added to vectors before Cholesky-QR, in units of the machine epsilon
BASIS_SHIFT_EPSILONS = 100  # added to their Gram matrix's diagonal, for each vector

# Rank. A variance below such a share of the first is rounding error.
RANK_FLOOR = 1e-11
KERNEL_RANK_FLOOR = 1e-7
RESAMPLE_RANK_EPSILONS = 100  # in units of the machine epsilon
JITTER = 1e-8  # lets Cholesky factor the kernel of landmarks that repeat

# When float32 will not do.
ACCURACY = 2e-5  # a batch whose components may be further off than this is redone in float64
# Rounding errors in a float32 Gram matrix largely cancel along any one direction, which leaves
# about this share of the first eigenvalue, in units of the machine epsilon.
GRAM_NOISE = 0.03
FLOAT32_SCALE = 1e30  # pixels that need scaling by more than this, either way, need float64
STEEP = 1e-3  # so do resamples whose last variance is below this share of the first
FAINT = 1e-9  # and those of a part this faint beside the other, whose squares would underflow

# Correlations.
CONSTANT_VARIATE = 1e-10  # a held-out variate with less variance has no correlation
NEARLY_PERFECT = 1 - 1e-9  # correlations are capped here, so that Fisher's z stays finite
SAME_CORRELATION = 1e-5  # a shuffle this close to the observed correlation reaches it
