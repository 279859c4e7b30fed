"""The table of samples that solvers read: one sample a row, its features first."""

# The last three columns: the measurement, the prior's value (NaN where absent) and the weight.
Y, Z, W = -3, -2, -1
