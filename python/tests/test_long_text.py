"""Columns with more text than the 2 GiB that one array of Arrow's plain strings can hold."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import timejoin

ROWS, CHUNK_ROWS, TEXT_BYTES = 2200, 100, 1 << 20
ONE_EACH = {"time": "t", "within": 0}


@pytest.fixture(scope="module")
def table():
    """Every chunk is the same one, so the input takes little memory. The times fall."""
    chunk = pa.array([f"{row:03}".ljust(TEXT_BYTES, "x") for row in range(CHUNK_ROWS)])
    text = pa.chunked_array([chunk] * (ROWS // CHUNK_ROWS))
    return pa.table({"t": range(ROWS, 0, -1), "text": text})


def assert_texts(column, rows):
    """`rows` are those of the table that the column should show, with None for no row."""
    assert column.type == pa.string()
    starts = pc.binary_slice(column.cast(pa.binary()), 0, 3).to_pylist()
    assert starts == [None if row is None else b"%03d" % (row % CHUNK_ROWS) for row in rows]
    assert pc.sum(pc.binary_length(column)).as_py() == TEXT_BYTES * sum(row is not None for row in rows)


def test_a_column_that_is_only_carried(table):
    a = pa.table({"t": range(ROWS + 1)})
    expected = [None, *range(ROWS - 1, -1, -1)]
    assert_texts(timejoin.window_join(a, table, how="left", **ONE_EACH)["text"], expected)

    frames = (it.to_pandas(types_mapper=pd.ArrowDtype) for it in (a, table))
    assert_texts(pa.array(timejoin.window_join(*frames, how="left", **ONE_EACH)["text"].array), expected)


def test_a_result_that_outgrows_its_input(table):
    a = pa.table({"t": [ROWS] * ROWS})
    assert_texts(timejoin.temporal_join(a, table.slice(0, 1), time="t")["text"], [0] * ROWS)


def test_a_column_that_the_join_computes(table):
    a = pa.table({"t": range(ROWS, 0, -1)})
    result = timejoin.aggregate_join(a, table, aggregates="last_value(text) AS last", **ONE_EACH)
    assert_texts(result["last"], range(ROWS))


def test_a_key(table):
    result = timejoin.window_join(table, table.slice(0, 1), key="text", how="full", **ONE_EACH)
    assert_texts(result["text"], range(ROWS))
