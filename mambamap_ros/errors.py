"""The one error that users are meant to see."""


class InputError(Exception):
    """Something that the user supplied cannot be used. The message names the cause and the fix."""
