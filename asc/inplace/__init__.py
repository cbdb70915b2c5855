"""Speculation in place: workers on the main VM's host share its memory, and write their results into it."""
