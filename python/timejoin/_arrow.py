"""Arrow tables as frames."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any

import pyarrow as pa

from . import _timejoin
from ._frame import Frame, Key, Rows, is_a


class ArrowFrame:
    """A piece is a list of fields, each with its column."""

    def __init__(self, table: Any) -> None:
        self.table = table
        self.names: list[str] = table.column_names
        self.labels: list[Hashable] = [*self.names]

    def compared(self, places: Sequence[int]) -> Any:
        return self.to_arrow(places)

    def to_arrow(self, places: Sequence[int]) -> Any:
        return self.table.select(places)

    def take(self, places: Sequence[int], rows: Rows) -> Any:
        columns = self.adopt(self.table.select(places))
        if rows is None:
            return columns
        has_absent = rows.null_count > 0
        return [
            (field.with_nullable(field.nullable or has_absent), taken(column, rows))
            for field, column in columns
        ]

    def adopt(self, table: Any) -> Any:
        return list(zip(table.schema, table.columns, strict=True))

    def key(self, key: Key, b: Frame, rows: Sequence[Rows]) -> Any:
        field, values = self.table.field(key.a_place), key.values
        is_shared = isinstance(b, ArrowFrame) and b.table.field(key.b_place).type == field.type
        if is_shared and isinstance(field.type, pa.BaseExtensionType):
            values = field.type.wrap_array(values)
        elif is_shared and pa.types.is_dictionary(field.type):
            values = values.dictionary_encode()
            if all(
                len(chunk.dictionary) < 2 ** (field.type.index_type.bit_width - 1) for chunk in values.chunks
            ):
                values = values.cast(field.type)
        return [(field.with_type(values.type).with_nullable(True), values)]

    def assemble(self, pieces: Sequence[Any], labels: Sequence[Hashable]) -> Any:
        columns = [column for piece in pieces for column in piece]
        fields = [field.with_name(str(label)) for (field, _), label in zip(columns, labels, strict=True)]
        return pa.Table.from_arrays([column for _, column in columns], schema=pa.schema(fields))


def taken(column: Any, positions: Any) -> Any:
    try:
        return column.take(positions)
    # pyarrow cannot take some types, and makes one array of the rows, which holds at most 2 GiB of text.
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowCapacityError):
        rows = _timejoin.take_column(pa.table([column], [""]), pa.table([positions], [""]))
        return pa.table(rows).column(0)


def taken_as_arrow(frame: Frame, places: Sequence[int], rows: Rows) -> Any:
    """Rows of any frame as an Arrow table."""
    own = ArrowFrame(frame.to_arrow(places))
    return own.assemble([own.take(range(len(places)), rows)], own.labels)


def table_of_arrays(arrays: Mapping[Any, Any]) -> Any:
    """A dict of lists, or of arrays or series of any library."""
    columns = [_column(name, values) for name, values in arrays.items()]
    lengths = {name: len(column) for name, column in zip(arrays, columns, strict=True)}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the arrays of a dict must be of one length, but theirs are {lengths}")
    return pa.table(columns, list(map(str, arrays)))


def _column(name: object, values: Any) -> Any:
    if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__len__"):
        raise TypeError(f"column {name} must be a list or an array, but is a {type(values).__name__}")
    if is_a(values, "numpy", "ndarray"):
        # Arrow has no minutes or hours. And it would share the memory, which the caller may write to.
        is_coarse = values.dtype.kind in "mM" and values.dtype.str.endswith(("[m]", "[h]", "m8[D]"))
        values = values.astype(f"{values.dtype.kind}8[s]") if is_coarse else values.copy()
    try:
        if is_a(values, "pandas", "Series", "Index"):
            return pa.array(values.copy(), from_pandas=True)
        return pa.chunked_array(values) if hasattr(values, "__arrow_c_stream__") else pa.array(values)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"column {name} must be of one type that Arrow has, but: {error}") from error
