"""Exceptions that the native half raises."""


class NoFileMatches(FileNotFoundError, ValueError):
    """A path, a glob or a folder yields no file."""
