"""Inputs other than paths: frames, and anything that yields Arrow batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from ._frame import Frame, is_a


def is_lazy(given: object) -> bool:
    return is_a(given, "polars", "LazyFrame")


def own_frame(given: Any) -> Frame | None:
    """None unless it is a frame that can be read again."""
    if is_a(given, "pandas", "DataFrame"):
        from ._pandas import PandasFrame

        return PandasFrame(given)
    if is_a(given, "polars", "DataFrame", "LazyFrame"):
        from ._polars import PolarsFrame

        return PolarsFrame(given.collect() if is_lazy(given) else given)
    if isinstance(given, Mapping):
        from ._arrow import ArrowFrame, table_of_arrays

        return ArrowFrame(table_of_arrays(given))
    if is_a(given, "pyarrow", "Table"):
        from ._arrow import ArrowFrame

        return ArrowFrame(given)
    return None


def to_frame(given: Any) -> Frame:
    """Reads it to its end, if it is no frame."""
    import pyarrow as pa

    from ._arrow import ArrowFrame
    from ._timejoin import Batches

    return own_frame(given) or ArrowFrame(pa.table(Batches(to_reader(given))))


def to_reader(given: Any) -> Any:
    """Something with `schema` that yields record batches."""
    import pyarrow as pa

    if frame := own_frame(given):
        return to_table(frame).to_reader()
    if isinstance(given, pa.RecordBatchReader):
        return given
    if is_a(given, "pyarrow.dataset", "Dataset", "Scanner"):
        return (given if hasattr(given, "to_reader") else given.scanner()).to_reader()
    if hasattr(given, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(given)
    if isinstance(given, Iterable) and not isinstance(given, bytes):
        return _chained(iter(given), type(given).__name__)
    raise _no_input(f"a {type(given).__name__}")


def _no_input(kind: str) -> TypeError:
    return TypeError(
        "an input is a data frame, a dict of arrays, a path, a dataset, an iterable of batches or has "
        f"__arrow_c_stream__, but this is {kind}"
    )


def _chained(parts: Iterator[Any], kind: str) -> Any:
    import pyarrow as pa

    def reader_of(part: Any) -> Any:
        if not (hasattr(part, "__arrow_c_stream__") or isinstance(part, Mapping) or own_frame(part)):
            raise _no_input(f"a {kind} of {type(part).__name__}")
        return to_reader(part)

    first = next(map(reader_of, parts), None)
    if first is None:
        raise ValueError(f"the {kind} has no batch to show its columns: give an empty table instead")

    def batches() -> Iterator[Any]:
        for batch in chain(first, chain.from_iterable(map(reader_of, parts))):
            if not batch.schema.equals(first.schema):
                raise ValueError(
                    f"a batch has the columns\n{batch.schema}\nbut the first had\n{first.schema}"
                )
            yield batch

    return pa.RecordBatchReader.from_batches(first.schema, batches())


def with_times_from_indexes(inputs: list[Any], options: dict[str, Any]) -> list[Any]:
    """The inputs. A pandas DatetimeIndex becomes the time in `options` where they give none."""
    prepared = []
    for option, given in zip(("a_time", "b_time"), inputs, strict=True):
        is_computed = "time_expr" in options or f"{option}_expr" in options
        if is_a(given, "pandas", "DataFrame") and (option in options or not is_computed):
            from ._pandas import time_in_index

            time = options.get("time") if options.get(option) is None else options[option]
            given, name = time_in_index(given, time)
            options[option] = options.get(option) if name is None else name
        prepared.append(given)
    return prepared


def frames_of(inputs: Sequence[Any]) -> list[Frame | None]:
    """None stays None. What stands twice is read only once, as a reader allows no more."""
    distinct = {id(given): given for given in inputs if given is not None}
    frames = {identity: to_frame(given) for identity, given in distinct.items()}
    return [frames.get(id(given)) for given in inputs]


def to_table(frame: Frame) -> Any:
    return frame.to_arrow(range(len(frame.names)))
