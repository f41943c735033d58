"""Polars frames."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import polars as pl

from ._frame import Frame, Key, Rows


class PolarsFrame:
    """A piece is a list of series."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.columns, self.names = frame.get_columns(), frame.columns
        self.labels: list[Hashable] = [*self.names]

    def compared(self, places: Sequence[int]) -> Any:
        # At this level, text crosses without a copy.
        return self._for_arrow(places).to_arrow(compat_level=pl.CompatLevel.newest())

    def to_arrow(self, places: Sequence[int]) -> Any:
        return self._for_arrow(places).to_arrow()

    def _for_arrow(self, places: Sequence[int]) -> pl.DataFrame:
        return pl.DataFrame([_with_arrow_type(self.columns[place]) for place in places])

    def take(self, places: Sequence[int], rows: Rows) -> Any:
        columns = [self.columns[place] for place in places]
        if rows is None or not columns:
            return columns
        return pl.DataFrame(columns)[pl.Series(rows).cast(pl.get_index_type())].get_columns()

    def adopt(self, table: Any) -> Any:
        return [pl.Series(values=column) for column in table.columns]

    def key(self, key: Key, b: Frame, rows: Sequence[Rows]) -> Any:
        values, own = pl.Series(values=key.values), self.columns[key.a_place].dtype
        if isinstance(own, pl.Enum):
            # The key may have taken values from B that are no category of A's.
            texts = pl.concat([own.categories, values.cast(pl.String).drop_nulls()])
            return [values.cast(pl.String).cast(pl.Enum(texts.unique(maintain_order=True)))]
        if isinstance(own, pl.Categorical):
            return [values.cast(pl.String).cast(own)]
        return [values.cast(own) if _is_long_integer(own) and values.dtype == _AS_DECIMAL else values]

    def assemble(self, pieces: Sequence[Any], labels: Sequence[Hashable]) -> Any:
        columns = [column for piece in pieces for column in piece]
        return pl.DataFrame([column.alias(str(label)) for column, label in zip(columns, labels, strict=True)])


def check_streams() -> None:
    """An older Polars ends the batches of a query that has failed as if they were complete."""
    if tuple(map(int, pl.__version__.split(".")[:2])) < (1, 38):
        raise ImportError(
            f"a LazyFrame needs Polars 1.38 or later, but this is {pl.__version__}: upgrade it, or pass the "
            "frame that `collect()` gives"
        )


_AS_DECIMAL = pl.Decimal(38, 0)


def _is_long_integer(dtype: pl.DataType) -> bool:
    return str(dtype) in ("Int128", "UInt128")


def _with_arrow_type(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object:
        raise TypeError(f"column {column.name} holds Python objects, which Arrow cannot: convert it")
    if not _is_long_integer(column.dtype):
        return column
    decimals = column.cast(_AS_DECIMAL, strict=False)
    if decimals.null_count() > column.null_count():
        raise ValueError(f"column {column.name} has a number of more than 38 digits: cast it to text")
    return decimals
