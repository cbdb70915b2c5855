"""Apart from the rest, so that a command can catch these without importing speculation."""


class VerificationError(Exception):
    """A skipped stretch did not end where executing it does. That is a bug in ASC."""
