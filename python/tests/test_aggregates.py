"""The aggregating join on frames and streams."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin


def test_equals_pandas_rolling_in_the_row_order_of_a():
    rng = np.random.default_rng(1)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(500), unit="s")
    rows = pd.DataFrame({"key": rng.integers(0, 4, 500), "t": times, "x": rng.random(500)})
    items = ["avg(x) AS mean", "stddev(x) AS std, median(x) AS median"]
    found = timejoin.aggregate_join(
        rows, rows, key="key", time="t", lower="-30s", upper="0s", aggregates=items
    )

    rolling = rows.sort_values("t").groupby("key").rolling("30s", on="t", closed="both")["x"]
    statistics = pd.DataFrame({name: getattr(rolling, name)() for name in ("mean", "std", "median")})
    pd.testing.assert_frame_equal(found, rows.join(statistics, on=["key", "t"]))


def test_the_columns_of_a_come_back_as_they_went_in():
    a = pd.DataFrame({"key": pd.Categorical(["x", None, "y"]), "t": [5, 5, 5], "x": [{1}, {2}, {3}]})
    b = pd.DataFrame({"key": ["x", "x"], "t": [1, 2], "x": [10, 20]})
    options = {"key": "key", "time": "t", "upper": 0, "aggregates": ("count(*) AS n", "sum(x) AS total")}
    found = timejoin.aggregate_join(a, b, **options, status=True)
    pd.testing.assert_frame_equal(found[["key", "t", "x"]], a)
    assert found["n"].tolist() == [2, 0, 0]
    assert found["status"].tolist() == ["matched", "invalid", "unmatched"]
    assert timejoin.aggregate_join(a, b, **options, how="inner")["total"].tolist() == [30]


def test_polars_gets_lists():
    a, b = pl.DataFrame({"t": [2, 9]}), pl.DataFrame({"t": [3, 1], "word": ["late", "early"]})
    found = timejoin.aggregate_join(a, b, time="t", within=1, aggregates="array_agg(word) AS words")
    assert found.rows() == [(2, ["early", "late"]), (9, None)]


def test_streams():
    def batches(*times):
        return (pa.record_batch({"t": [t]}) for t in times)

    a, b = batches(2, 4), batches(1, 2, 3)
    stream = timejoin.stream_join("aggregate", a, b, time="t", upper=0, sorted=True, aggregates="sum(t) AS s")
    assert [row for batch in stream for row in batch.to_pylist()] == [{"t": 2, "s": 3}, {"t": 4, "s": 6}]


def test_a_bad_item_lists_the_columns():
    rows = pa.table({"t": [1], "price": [2]})
    with pytest.raises(ValueError, match=r"`aggregates`.*'cost'.*t, price"):
        timejoin.aggregate_join(rows, rows, time="t", within=1, aggregates="sum(cost)")
