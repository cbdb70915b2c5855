"""Apart from the rest, so that a command can catch this without importing speculation."""


class VerificationError(Exception):
    """The state may not be the sequential one, so the run must not go on. That is a bug in ASC."""
