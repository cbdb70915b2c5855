"""The kernels of speculation in place: fork, run, join, check and roll back."""
