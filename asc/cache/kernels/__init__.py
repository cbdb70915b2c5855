"""The mask kernels, written for numba. Only the process that compiles them imports them."""
