"""How a file is read, or what a checkpoint holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _timejoin
from ._reading import File, is_path, located
from ._warnings import Messages

if TYPE_CHECKING:
    from _typeshed import StrPath
    from typing_extensions import Unpack

    from ._keywords import Reading


def inspect(path: StrPath | File, *, time: str | None = None, **reading: Unpack[Reading]) -> str:
    """Say how a file is read (its layout, types, rows and order), or what a checkpoint's folder holds.

    Parameters
    ----------
    path
        A file, a folder or a glob.
    time : optional
        Reports on this column's order, and not on every column of times.
    **reading
        The options for reading, which `help(timejoin.File)` lists.
    """
    if not is_path(path):
        raise TypeError(f"`inspect` takes a path, but this is a {type(path).__name__}")
    given = {name: value for name, value in reading.items() if value is not None}
    messages = Messages(is_quiet=False)
    try:
        return _timejoin.inspect(located(path, given), time, messages.listener)
    finally:
        messages.tell()
