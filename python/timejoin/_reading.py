"""Inputs that are paths, and the options for reading them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from ._timejoin import Location

if TYPE_CHECKING:
    from _typeshed import StrPath

_TEXTS = (
    "input_format sheet delimiter encoding comment quote decimal schema time_format bad_times clock_change"
)
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(_TEXTS.split(), str),
    **dict.fromkeys(["header", "no_header", "short_rows", "floats"], bool),
    "columns": Sequence,
    "skip_lines": int,
    "timezone": (str, tzinfo),
}


class File:
    """A path with options for reading it, as an input of any join or of `sql`.

    The joins also take each option as a keyword, for both sides or with `a_` or `b_` for one.
    Whatever is not given is found from the data.

    input_format: "csv", "jsonl", "parquet", "arrow" or "xlsx".
    sheet: The sheet of a workbook. The default is the first.
    delimiter: One character, "tab", or "space" for runs of spaces.
    encoding: Such as "utf-8" or "windows-1252".
    header, no_header: Whether the first row names the columns, or does not.
    columns: Names for the columns.
    skip_lines: The number of lines above the table.
    comment: What every comment line starts with, or "none".
    quote: The character around cells, or "none". The default is '"'.
    short_rows: Whether rows may lack their last cells. The default is False.
    decimal: The decimal sign, "." or ",".
    floats: Whether to read numbers with a decimal sign as floats, not as decimals. The default is False.
    schema: Types for some or all columns, as in "id TEXT, t TIMESTAMP".
    time_format: "day-first", "month-first", or a pattern such as "%d/%m/%Y %H:%M".
    timezone: The zone of times that have none, such as "Europe/Berlin".
    clock_change: For a local time that is skipped or repeated: "error" (the default), "earlier", "later"
        or "in-order".
    bad_times: For a time that is no time: "error" (the default), or "invalid" to leave its row unmatched.
    """

    def __init__(self, path: StrPath, **options: Any) -> None:
        self._path = os.path.expanduser(os.fsdecode(path))
        self._options = {name: _checked(name, value) for name, value in options.items() if value is not None}

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"File({self._path!r}{options})"


def _checked(name: str, value: Any) -> object:
    if name not in _TYPES:
        raise TypeError(f"unknown option `{name}` for reading; the options are: {', '.join(_TYPES)}")
    fits = isinstance(value, _TYPES[name]) and not (name == "skip_lines" and isinstance(value, bool))
    if not fits:
        raise TypeError(f"`{name}` cannot be {value!r}: see help(timejoin.File)")
    if name == "columns":
        return (
            [part.strip() for part in value.split(",")] if isinstance(value, str) else list(map(str, value))
        )
    return str(value) if name == "timezone" else value


def is_for_reading(option: str) -> bool:
    return option in _TYPES or (option[:2] in ("a_", "b_") and option[2:] in _TYPES)


def location(given: object, options: Mapping[str, object]) -> Location | None:
    """None unless it is a path. A `File`'s own options win."""
    if isinstance(given, File):
        file = File(given._path, **{**options, **given._options})
    elif isinstance(given, str | os.PathLike):
        file = File(given, **options)
    else:
        return None
    path = file._path
    if not (os.path.exists(path) or path == "-" or "://" in path or set("*?[") & set(path)):
        os.stat(path)  # It raises the precise error.
    return Location(
        path, {name: value for name, value in file._options.items() if (name, value) != ("no_header", False)}
    )


def locations(a: object, b: object, options: Mapping[str, object]) -> list[Location | None]:
    """`options` may hold others than those for reading."""
    reading = {name: value for name, value in options.items() if value is not None and is_for_reading(name)}
    shared = {name: value for name, value in reading.items() if name in _TYPES}
    found = [
        location(given, shared | {name[2:]: value for name, value in reading.items() if name[:2] == side})
        for side, given in (("a_", a), ("b_", b))
    ]
    for name in reading:
        if not any({"a_": found[:1], "b_": found[1:]}.get(name[:2], found)):
            raise TypeError(f"`{name}` is for reading a path, but the input is none")
    return found
