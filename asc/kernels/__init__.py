"""Native code that numba compiles, the formats that it shares with Python, and its loader."""
