"""The IR that the interpreter and translated code share, and the way from IR to running code."""
