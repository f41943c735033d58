"""Keyword arguments in the text form that the crate checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ._timejoin import Batches

Length = str | int | float | Decimal | timedelta
Columns = str | Sequence[str]
OnLate = Callable[[str, str, Any], object]


def as_text(options: Mapping[str, object]) -> list[tuple[str, list[str]]]:
    return [
        (name, [_text(item) for item in (value if isinstance(value, list | tuple) else [value])])
        for name, value in options.items()
        if value is not None
    ]


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        # A pandas Timedelta also has nanoseconds.
        microseconds = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        return f"{microseconds * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f")
    return str(value)


def with_tables(on_late: OnLate | None) -> Callable[[str, str, Batches], object] | None:
    if on_late is None:
        return None
    import pyarrow as pa

    return lambda side, reason, rows: on_late(side, reason, pa.table(rows))
