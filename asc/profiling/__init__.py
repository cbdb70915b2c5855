"""Where a run's time went, and what the iterations of its loops pass on to each other."""
