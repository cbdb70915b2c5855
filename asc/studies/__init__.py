"""Experiments made of many runs: which predictor earns its place, and what more cores give."""
