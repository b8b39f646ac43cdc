"""The two failures that reach a user as a message rather than a traceback."""


class UsageError(Exception):
    """A wrong call or config. Exits 2."""


class AuditError(Exception):
    """The audit's own machinery is broken. Exits 4."""
