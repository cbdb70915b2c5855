"""A program that measures this machine for the simulator, and prints its costs as JSON."""
