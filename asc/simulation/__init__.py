"""Many cores in virtual time, under the same scheduler as real ones."""
