"""Memoization: skipping what the main VM has, in effect, run before."""
