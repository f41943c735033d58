"""Several windows, horizons and interpolation on frames."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin


def shuffled(rng, rows):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(3 * rows)[:rows], unit="s")
    return pd.DataFrame({"key": rng.integers(0, 3, rows), "t": times, "x": rng.random(rows)})


def test_each_window_equals_pandas_rolling():
    rows = shuffled(np.random.default_rng(1), 400)
    windows = ("30s", timedelta(minutes=2))
    found = timejoin.aggregate_join(
        rows, rows, key="key", time="t", windows=windows, aggregates="median(x) m"
    )

    assert list(found.columns) == ["key", "t", "x", "m_30s", "m_2m"]
    for name, window in zip(found.columns[3:], windows, strict=True):
        medians = rows.sort_values("t").groupby("key").rolling(window, on="t", closed="both")["x"].median()
        np.testing.assert_allclose(found[name], rows.join(medians.rename("m"), on=["key", "t"])["m"])


def test_a_condition_and_an_item_read_the_columns_of_a():
    a = pl.DataFrame({"t": [5, 6], "limit": [15, 1]})
    b = pl.DataFrame({"t": [1, 2, 3], "x": [10, 20, 5]})
    options = {"time": "t", "upper": 0, "condition": "x < a.limit", "status": True}
    found = timejoin.aggregate_join(a, b, **options, aggregates='"limit" - max(x) room, last_n(x, 5) recent')
    assert found.rows() == [(5, 15, 5, [10, 5], "matched"), (6, 1, None, None, "unmatched")]


def test_the_prevailing_row_is_weighed_by_time():
    a, b = pl.DataFrame({"t": [10]}), pl.DataFrame({"t": [0, 9], "x": [1, 5]})
    options = {"time": "t", "windows": 4, "aggregates": "time_weighted_avg(x) mean"}
    assert timejoin.aggregate_join(a, b, **options, prevailing=True)["mean_4"].to_list() == [2.0]


def test_horizons_equal_merge_asof_in_the_row_order_of_a_and_the_order_given():
    rng = np.random.default_rng(2)
    a, b = shuffled(rng, 100).drop(columns="x"), shuffled(rng, 100)
    horizons = [pd.Timedelta(seconds=count) for count in (20, -5, 0)]
    found = timejoin.temporal_join(a, b, key="key", time="t", horizons=horizons, how="left")

    assert found["horizon"].tolist() == horizons * len(a)
    assert found["tA"].tolist() == a["t"].repeat(3).tolist()
    for place, horizon in enumerate(horizons):
        moved = a.assign(t=(a["t"] + horizon).astype(b["t"].dtype)).reset_index().sort_values("t")
        wanted = pd.merge_asof(moved, b.sort_values("t"), on="t", by="key").sort_values("index")
        np.testing.assert_array_equal(found["x"][place::3], wanted["x"])


def test_interpolation_equals_numpy_and_leaves_other_columns_as_they_are():
    a = pd.DataFrame({"t": [7.5, -1.0, 0.0, 2.0, 11.0]})
    b = pd.DataFrame({"t": [0.0, 10.0, 5.0], "x": [0, 30, 10], "tags": [{1}, {2}, {3}]})
    found = timejoin.temporal_join(a, b, time="t", interpolate="x", how="left")

    ordered = b.sort_values("t")
    wanted = np.interp(a["t"], ordered["t"], ordered["x"], left=np.nan, right=np.nan)
    np.testing.assert_allclose(found["x"], wanted)
    assert found["tags"].dropna().tolist() == [{3}, {1}, {1}]


@pytest.mark.parametrize("frame_of_a", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("frame_of_b", [pd.DataFrame, pl.DataFrame, pa.table])
def test_interpolated_columns_keep_their_places_among_the_others(frame_of_a, frame_of_b):
    b = frame_of_b({"x": [0, 4], "t": [0, 4], "y": [8, 0], "note": ["first", "second"], "z": [1, 1]})
    found = timejoin.temporal_join(frame_of_a({"t": [1]}), b, time="t", interpolate=["y", "x"], gap="gap")
    assert list(pa.table(found).to_pylist()[0].items()) == [
        *[("tA", 1), ("tB", 0), ("x", 1.0), ("y", 6.0)],
        *[("note", "first"), ("z", 1), ("gap", -1)],
    ]


def test_an_interpolated_column_keeps_a_label_that_is_no_text():
    b = pd.DataFrame({"t": [0, 4], 7: [0, 4], 8: [1, 2]})
    found = timejoin.temporal_join(pd.DataFrame({"t": [1]}), b, time="t", interpolate=7)
    assert found.to_dict("records") == [{"tA": 1, "tB": 0, 7: 1.0, 8: 1}]
