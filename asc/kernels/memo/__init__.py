"""The kernels that memoize calls, and the loops around calls."""
