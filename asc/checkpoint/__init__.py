"""Saving a running guest to a file, and going on from there."""
