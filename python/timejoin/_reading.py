"""Inputs that are paths, and the options for reading them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from ._help import list_options_for_reading
from ._timejoin import Location, options_for_reading

if TYPE_CHECKING:
    from _typeshed import StrPath

_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {
    "SWITCH": bool,
    "N": int,
    "NAMES": Sequence,
    "MARKS": Sequence,
    "FILE": (str, os.PathLike),
    "ZONE": (str, tzinfo),
}
_TYPES = {option.name: _PYTHON_TYPES.get(option.type_name, str) for option in options_for_reading()}


class File:
    """A path with options for reading it, as an input of any join or of `sql`.

    The joins also take each option as a keyword, for both sides or with `a_` or `b_` for one.
    Whatever is not given is found from the data.
    """

    def __init__(self, path: StrPath, **options: Any) -> None:
        self._path = os.path.expanduser(os.fsdecode(path))
        self._options = {name: _checked(name, value) for name, value in options.items() if value is not None}

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"File({self._path!r}{options})"


list_options_for_reading(File)


def _checked(name: str, value: Any) -> Any:
    if name not in _TYPES:
        raise TypeError(f"unknown option `{name}` for reading; the options are: {', '.join(_TYPES)}")
    fits = isinstance(value, _TYPES[name]) and not (_TYPES[name] is int and isinstance(value, bool))
    if not fits:
        raise TypeError(f"`{name}` cannot be {value!r}: see help(timejoin.File)")
    if name == "columns":
        return (
            [part.strip() for part in value.split(",")] if isinstance(value, str) else list(map(str, value))
        )
    if name == "null" and not isinstance(value, str):
        return ",".join(map(str, value))
    if name == "bad_rows":
        return os.path.expanduser(os.fsdecode(value))
    return str(value) if name == "timezone" else value


def zone_of_the_run(options: Mapping[str, object]) -> str | None:
    """`timezone`, where it is given for all inputs, is also that of expressions and of tumbling windows."""
    zone = options.get("timezone")
    return None if zone is None else _checked("timezone", zone)


def is_for_reading(option: str) -> bool:
    return option in _TYPES or (option[:2] in ("a_", "b_") and option[2:] in _TYPES)


def location(given: object, options: Mapping[str, object], must_exist: bool = True) -> Location | None:
    """None unless it is a path. A `File`'s own options win."""
    if isinstance(given, File):
        file = File(given._path, **{**options, **given._options})
    elif isinstance(given, str | os.PathLike):
        file = File(given, **options)
    else:
        return None
    path = file._path
    if must_exist and not (os.path.exists(path) or path == "-" or "://" in path or set("*?[") & set(path)):
        os.stat(path)  # It raises the precise error.
    chosen = {name: value for name, value in file._options.items() if (name, value) != ("no_header", False)}
    columns = chosen.pop("columns", [])
    return Location(path, [(name, str(value)) for name, value in chosen.items()], columns)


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
