"""The kernels that record, compose, check and apply entries."""
