"""A program in execution: its machine and process, its clock, and how it may fail."""
