"""Exceptions that the native half raises."""


class NoFileMatches(FileNotFoundError, ValueError):
    """A glob or a folder yields no file."""
