"""Docstrings, made from the crate's tables of options."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterable
from functools import cache

from ._flags import FLAGS
from ._timejoin import options_for_reading, options_of_joins

# What the crate's table cannot know: the parameters that only Python has, and its own kinds of values.
_OWN_PARAMETERS = {
    "a": "The left input: a pandas or Polars frame, a dict of arrays, an Arrow table or dataset, a path or "
    "`File`, an iterable of batches, or anything with `__arrow_c_stream__`.",
    "b": "The right input, of any of those kinds.",
    "on_late": "Called as on_late(side, reason, table) with late and overflowed rows, as an Arrow table. "
    "Without it they cause a warning.",
    "where": "Keeps only the rows of an input that meet this SQL condition, or all in a list of them.",
    "key_expr": "Compares this SQL expression as a key, or each in a list of them. It adds no column.",
    "time_expr": "Takes this SQL expression as the time. It adds no column.",
    "end_expr": "Takes this SQL expression as the end of a range. It adds no column.",
    "summary": "Returns the result and its `Summary`.",
    "flags": 'Each option for reading also for one side, as in `b_timezone="UTC"`.',
}
_ADDED_BY_TYPE = {
    "LENGTH": 'A length is text such as "5s", a timedelta, or a bare number for a numeric time.',
    "NAME": "True gives the column the name of this option.",
}
_ADDED_BY_NAME = {
    "time": "Without one, a pandas DatetimeIndex is the time, called `time` if it has no name. "
    "A list of two columns is a date and a time of day.",
    "sorted": "Frames need no such promise.",
    "aggregates": "A list of such texts will do too.",
    "holidays": "Any collection of dates will do, and so will a file with one on each line.",
    "suffixes": "None is no ending.",
}
_MEANINGS = _OWN_PARAMETERS | {
    option.name: f"{option.help} {_ADDED_BY_TYPE.get(option.type_name, _ADDED_BY_NAME.get(option.name, ''))}"
    for option in options_of_joins()
}
_MEANINGS |= {name: flag.help for name, flag in FLAGS.items()}
_MEANINGS |= {option.name: option.help for option in options_for_reading()}
_BY_TABLE = {
    "event_time": 'Each table\'s time column by its name, as in {"clicks": "t"}. `ASOF JOIN` needs it for '
    "a table that grows.",
    "lateness": "How far out of order that time may be, by the table's name.",
}

_RESULT = """
The same kind of frame as `a` if that is from pandas or Polars, else an Arrow table. It has the keys, A's
other columns and B's (or A's columns and the aggregates), in A's row order with rows of B alone last.
Columns keep their types, but pandas needs a nullable type for integers that gain a missing value, and
objects for booleans. A `LazyFrame` gives a `LazyFrame`, and reads nothing until that is collected.
"""


@cache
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
    """Spell out the flags in a join's signature, and add the parameters and the result to its docstring."""
    # Its real annotation names what only a type checker can import.
    join.__annotations__["flags"] = "Any"
    signature = inspect.signature(join)
    *own, rest = signature.parameters.values()
    names = ["summary", *FLAGS, *(option.name for option in options_for_reading())]
    flags = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    join.__signature__ = signature.replace(parameters=[*own, *flags, rest])  # type: ignore[attr-defined]

    entries = "\n".join(map(_entry, [*own, *flags, rest]))
    summary = inspect.cleandoc(join.__doc__ or "")
    join.__doc__ = f"{summary}\n\nParameters\n----------\n{entries}\n\nReturns\n-------\n{_wrapped(_RESULT)}"


def list_options_for_reading(reader: type) -> None:
    """Add them to the docstring of a class."""
    entries = [f"{option.name}:\n{_wrapped(option.help)}" for option in options_for_reading()]
    reader.__doc__ = "\n".join([inspect.cleandoc(reader.__doc__ or ""), "", *entries])


def list_keywords_of_scripts(function: Callable[..., object], flags: Iterable[str]) -> None:
    meanings = _BY_TABLE | {name: FLAGS[name].help for name in flags}
    entries = "\n".join(f"{name}\n{_wrapped(meaning)}" for name, meaning in meanings.items())
    function.__doc__ = (
        f"{inspect.cleandoc(function.__doc__ or '')}\n\nOther Parameters\n----------------\n{entries}"
    )
