"""One column between pandas and Arrow."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def to_arrow(column: Any, name: str) -> Any:
    """NaN becomes NULL."""
    try:
        return _converted(column)
    except (pa.ArrowException, TypeError, OverflowError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError | NotImplementedError) else ValueError
        raise kind(f"column {name} must be of one type that Arrow has, but: {error}") from error


def _converted(column: Any) -> Any:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.empty:
        return pa.nulls(len(column))
    if isinstance(dtype, pd.CategoricalDtype):
        codes, values = (
            column.array.codes,
            _converted(pd.Series(dtype.categories, dtype=dtype.categories.dtype)),
        )
        codes = pa.array(codes, mask=codes < 0)
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        # A dictionary would hide that its values are periods or intervals.
        if isinstance(values.type, pa.BaseExtensionType):
            return values.take(codes)
        return pa.DictionaryArray.from_arrays(codes, values, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.SparseDtype):
        return _converted(column.sparse.to_dense())
    if pd.api.types.is_object_dtype(dtype):
        return _objects(column)
    if isinstance(dtype, np.dtype) and dtype.kind == "M" and len(column):
        # pyarrow's own search for NaT takes several times as long.
        counts = column.values.view(np.int64)
        if counts.min() != pd.NaT.value:
            return pa.array(counts).view(pa.from_numpy_dtype(dtype))
    # pyarrow takes several times as long over a series as over its array.
    return pa.array(column.values if isinstance(dtype, np.dtype) else column, from_pandas=True)


def _objects(column: Any) -> Any:
    """pyarrow takes the first value's type, and would drop the hours, zone or nanoseconds of others."""
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "period":
        return _converted(pd.Series(pd.PeriodIndex(column)))
    array = pa.array(column, from_pandas=True)
    if not (pa.types.is_date(array.type) or pa.types.is_timestamp(array.type)):
        return array

    present = column.dropna()
    if not all(isinstance(value, datetime.date) for value in present) and kind != "datetime64":
        raise ValueError("it mixes times with other values")
    times = [value for value in present if isinstance(value, datetime.datetime)]
    if not times:
        return array
    zoned = sum(time.tzinfo is not None for time in times)
    if 0 < zoned < len(present):
        raise ValueError("it mixes times that have a zone with some that have none")
    unit = "ns" if any(getattr(time, "nanosecond", 0) for time in times) else "us"
    midnight = datetime.time()
    values = [
        datetime.datetime.combine(value, midnight) if type(value) is datetime.date else value
        for value in column
    ]
    return pa.array(values, pa.timestamp(unit, array.type.tz if zoned else None), from_pandas=True)


def from_arrow(column: Any, like: Any = None) -> Any:
    """A series that can be written to. It has the dtype `like`, if its values allow."""
    if isinstance(like, pd.CategoricalDtype):
        return in_categories_of(like, from_arrow(column))
    if hasattr(like, "__from_arrow__") and pa.array(pd.array([], dtype=like)).type == column.type:
        return pd.Series(like.__from_arrow__(column), copy=True)
    # Without a nullable type, pandas would turn integers into floats and lose digits.
    if column.null_count and pa.types.is_integer(column.type):
        nullable = pd.api.types.pandas_dtype(str(column.type).replace("uint", "UInt").replace("int", "Int"))
        return pd.Series(nullable.__from_arrow__(column), copy=True)
    # Polars has unsigned codes, which pandas does not take.
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered))
    return column.to_pandas().copy()


def in_categories_of(dtype: Any, values: Any) -> Any:
    """Values that are none of the categories become further ones."""
    own = values.astype("category")
    added = own.cat.categories.difference(dtype.categories, sort=False)
    categories = dtype.categories.append(added) if len(added) else dtype.categories
    return own.cat.set_categories(categories, ordered=dtype.ordered)
