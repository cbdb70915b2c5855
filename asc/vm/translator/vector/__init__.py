"""Runs several laps of a fast loop at once, one in each lane of the host's vectors."""
