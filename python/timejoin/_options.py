"""Keyword arguments in the text form that the crate checks."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal

from ._flags import Keywords, path_as_text
from ._timejoin import holidays_in, options_of_joins

Length = str | int | float | Decimal | timedelta
Lengths = Length | Iterable[Length]
Column = Hashable
Columns = Column | Sequence[Column]
Dates = str | os.PathLike[str] | date | Iterable[object]
Sql = str | Sequence[str]
How = Literal["inner", "left", "right", "full", "semi", "anti"]
Policy = Literal["nearest_waiting", "oldest_waiting", "closest_first", "optimal"]
Order = Literal["time", "stream"]
Direction = Literal["backward", "forward", "nearest"]
TimeUnit = Literal["s", "ms", "us", "ns"]
Kind = Literal["window", "interval", "temporal", "tumbling", "aggregate"]
OnLate = Callable[[str, str, Any], object]

_TYPE_NAMES = {
    prefix + option.name: option.type_name
    for option in options_of_joins()
    for prefix in (["", "a_", "b_"] if option.is_sided else [""])
}
_SWITCHES = {name for name, type_name in _TYPE_NAMES.items() if type_name == "SWITCH"}
_UNITS = {
    "d": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_LISTS = ("key", "key_expr", "where", "suffixes", "aggregates", "horizons", "interpolate", "windows")
_ADDED_COLUMNS = {name for name, type_name in _TYPE_NAMES.items() if type_name == "NAME"}


def as_text(options: Mapping[str, object]) -> Keywords:
    """Leaves out those that ask for nothing."""
    return [
        (name, _texts(name, value))
        for name, value in options.items()
        if not (value is None or _asks_for_nothing(name, value))
    ]


def _is_bool(value: object) -> bool:
    """numpy's is no subclass."""
    return type(value).__name__ in ("bool", "bool_")


def _asks_for_nothing(name: str, value: object) -> bool:
    if name in _ADDED_COLUMNS:
        return _is_bool(value) and not value
    return name == "order" and value == "time"


def _names_a_file(value: object) -> bool:
    """Any other text is a list of dates, be they right or wrong."""
    is_no_list = isinstance(value, str) and (os.path.isfile(value) or not value.lstrip()[:1].isdigit())
    return isinstance(value, os.PathLike) or (is_no_list and value != "")


def _texts(name: str, value: Any) -> list[str]:
    if name == "holidays" and _names_a_file(value):
        return holidays_in(path_as_text(value))
    if isinstance(value, str):
        return [value]
    if name in _ADDED_COLUMNS and _is_bool(value):
        return [name]
    if name == "holidays":
        # The `holidays` package gives a mapping from dates to names, which is empty until it is told a year.
        if isinstance(value, Mapping) and not value:
            raise ValueError("`holidays` has no dates: say which years, as in holidays.US(years=2026)")
        return [str(day) for day in (value if isinstance(value, Iterable) else [value])]
    if isinstance(value, Set | Mapping | bytes):
        raise TypeError(f"`{name}` cannot be a {type(value).__name__}")
    # It is the label of a column under several levels of names.
    if isinstance(value, tuple) and len(value) > 1 and not name.endswith(_LISTS):
        return [str(value)]
    items = value if isinstance(value, Iterable) else [value]
    return ["" if name == "suffixes" and item is None else _text(name, item) for item in items]


def _text(name: str, value: Any) -> str:
    if value is None or (_is_bool(value) and name not in _SWITCHES):
        raise TypeError(f"`{name}` cannot be {value}")
    if isinstance(value, timedelta):
        # A pandas Timedelta also has nanoseconds.
        microseconds = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        return _duration(microseconds * 1000 + getattr(value, "nanoseconds", 0))
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f")
    return str(value)


def _duration(nanoseconds: int) -> str:
    """In the largest unit that divides it, since a window's length is part of its columns' names."""
    unit, size = next((unit, size) for unit, size in _UNITS.items() if nanoseconds % size == 0)
    return f"{nanoseconds // size}{unit}" if nanoseconds else "0s"
