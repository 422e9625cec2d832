"""The error for faults that a user can mend."""


class UserError(ValueError):
    """Bad input, or a run that cannot go on. The message is one line, shown with no traceback."""
