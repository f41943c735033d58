"""Frames into Arrow, and results back into the kind of frame that came in."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

from ._timejoin import Batches, Location


def _is(frame: object, library: str, kind: str) -> bool:
    """A library that nobody has imported cannot have made the frame."""
    return library in sys.modules and isinstance(frame, getattr(sys.modules[library], kind))


def _with_named_index(frame: Any) -> Any:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(level=levels) if levels else frame).rename(columns=str)


def to_input(frame: Any) -> object:
    """A path, or something with `__arrow_c_stream__`."""
    if isinstance(frame, str | os.PathLike):
        return Location(os.fsdecode(frame))
    if _is(frame, "pandas", "DataFrame"):
        import pyarrow as pa

        return pa.Table.from_pandas(_with_named_index(frame), preserve_index=False)
    if _is(frame, "polars", "LazyFrame"):
        return frame.collect()
    if not hasattr(frame, "__arrow_c_stream__"):
        kind = type(frame).__name__
        raise TypeError(f"an input is a data frame, a path or has __arrow_c_stream__, but this is a {kind}")
    return frame


def like(first: Any, result: Batches, dtypes: Sequence[Any] = ()) -> Any:
    """The result as the kind of frame that `first` is. `dtypes` are those its columns had, where known."""
    if _is(first, "polars", "DataFrame") or _is(first, "polars", "LazyFrame"):
        frame = _to_polars(result, dtypes)
        return frame.lazy() if _is(first, "polars", "LazyFrame") else frame
    import pyarrow as pa

    table = pa.table(result)
    return _to_pandas(table, dtypes) if _is(first, "pandas", "DataFrame") else table


def source_dtypes(a: Any, b: Any, sources: Sequence[str | None]) -> list[Any]:
    """For sources such as `Akey`, the dtype that the column had in its frame."""
    known: dict[str | None, Any] = {}
    for side, frame in (("A", a), ("B", b)):
        if _is(frame, "pandas", "DataFrame"):
            known |= {side + name: dtype for name, dtype in _with_named_index(frame.iloc[:0]).dtypes.items()}
        elif _is(frame, "polars", "DataFrame") or _is(frame, "polars", "LazyFrame"):
            known |= {side + name: dtype for name, dtype in frame.collect_schema().items()}
    return [known.get(source) for source in sources]


def _to_polars(result: Batches, dtypes: Sequence[Any]) -> Any:
    import polars as pl

    frame = pl.DataFrame(result)
    for column, dtype in zip(frame.get_columns(), dtypes, strict=False):
        if isinstance(dtype, pl.Categorical | pl.Enum) and column.dtype != dtype:
            # A key may have taken values from B that are no category of A's.
            restored = column.cast(pl.String).cast(dtype, strict=False)
            frame = frame.with_columns(restored) if restored.null_count() == column.null_count() else frame
    return frame


def _to_pandas(table: Any, dtypes: Sequence[Any]) -> Any:
    import pandas as pd

    columns = [_to_series(column, dtypes[i] if dtypes else None) for i, column in enumerate(table.columns)]
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(table.column_names, axis=1)


def _to_series(column: Any, dtype: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    if isinstance(dtype, pd.CategoricalDtype):
        values = column.to_pandas().astype("category")
        added = values.cat.categories.difference(dtype.categories, sort=False)
        categories = dtype.categories.append(added) if len(added) else dtype.categories
        return values.cat.set_categories(categories, ordered=dtype.ordered)
    # The type of a key may have changed to the one it has in common with B's.
    if hasattr(dtype, "__from_arrow__") and pa.array(pd.array([], dtype=dtype)).type == column.type:
        return pd.Series(dtype.__from_arrow__(column), copy=False)
    # Without a nullable type, pandas would turn integers into floats and lose digits.
    if column.null_count and pa.types.is_integer(column.type):
        nullable = pd.api.types.pandas_dtype(str(column.type).replace("uint", "UInt").replace("int", "Int"))
        return pd.Series(nullable.__from_arrow__(column), copy=False)
    return column.to_pandas()
