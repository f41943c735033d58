"""Docstrings, made from the crate's tables of options."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable

from ._timejoin import options_for_reading, options_of_joins

# What the crate's table cannot know: the parameters that only Python has, and its own kinds of values.
_OWN_PARAMETERS = {
    "a": "The left input: a pandas or Polars frame, an Arrow table or dataset, a path or `File`, an iterable "
    "of batches, or anything with `__arrow_c_stream__`.",
    "b": "The right input, of any of those kinds.",
    "on_late": "Called as on_late(side, reason, table) with late and overflowed rows, as an Arrow table. "
    "Without it they cause a warning.",
    "reading": 'Options for inputs that are paths, such as `skip_lines=3` or `b_timezone="UTC"`. '
    "`help(timejoin.File)` lists them.",
}
_ADDED_BY_TYPE = {
    "LENGTH": 'A length is text such as "5s", a timedelta, or a bare number for a numeric time.',
    "NAME": "True gives the column the name of this option.",
}
_ADDED_BY_NAME = {
    "time": "Without one, a pandas DatetimeIndex is the time, called `time` if it has no name.",
    "sorted": "Frames need no such promise.",
    "aggregates": "A list of such texts will do too.",
    "holidays": "Any collection of dates, or of such texts, will do.",
    "suffixes": "None is no ending.",
}
_MEANINGS = _OWN_PARAMETERS | {
    option.name: f"{option.help} {_ADDED_BY_TYPE.get(option.type_name, _ADDED_BY_NAME.get(option.name, ''))}"
    for option in options_of_joins()
}

_RESULT = """
The same kind of frame as `a` if that is from pandas or Polars, else an Arrow table. It has the keys, A's
other columns and B's (or A's columns and the aggregates), in A's row order with rows of B alone last.
Columns keep their types, but pandas needs a nullable type for integers that gain a missing value, and
objects for booleans.
"""


def _wrapped(text: str) -> str:
    return textwrap.fill(text.strip(), 100, initial_indent="    ", subsequent_indent="    ")


def _entry(parameter: inspect.Parameter) -> str:
    name, default = parameter.name, parameter.default
    for_one_side = name[:2] in ("a_", "b_")
    meaning = f"`{name[2:]}` for {name[0].upper()} alone." if for_one_side else _MEANINGS[name]
    stars = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
    note = (
        "" if default is parameter.empty else " : optional" if default is None else f" : default {default!r}"
    )
    return f"{stars}{name}{note}\n{_wrapped(meaning)}"


def describe(join: Callable[..., object]) -> None:
    """Add the parameters and the result to a join's docstring."""
    entries = "\n".join(map(_entry, inspect.signature(join).parameters.values()))
    summary = inspect.cleandoc(join.__doc__ or "")
    join.__doc__ = f"{summary}\n\nParameters\n----------\n{entries}\n\nReturns\n-------\n{_wrapped(_RESULT)}"


def list_options_for_reading(reader: type) -> None:
    """Add them to the docstring of a class."""
    entries = [f"{option.name}:\n{_wrapped(option.help)}" for option in options_for_reading()]
    reader.__doc__ = "\n".join([inspect.cleandoc(reader.__doc__ or ""), "", *entries])
