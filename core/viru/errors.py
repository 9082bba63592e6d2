"""The one error that commands show as a message rather than as a traceback."""


class InputError(ValueError):
    """Something the user supplied is wrong. The message names the place and the cause."""
