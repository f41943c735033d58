"""Ranges and calendar lengths on frames."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin


def stays(rng, rows):
    starts = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), unit="h")
    ends = (starts + pd.to_timedelta(rng.integers(1, 30, rows), unit="h")).where(rng.random(rows) > 0.05)
    return pd.DataFrame({"key": rng.integers(0, 3, rows), "t": starts, "until": ends, "id": range(rows)})


def test_overlaps_and_their_sums_equal_a_merge_in_the_row_order_of_a():
    rng = np.random.default_rng(1)
    a, b = stays(rng, 60), stays(rng, 90)
    pairs = a.merge(b, on="key", suffixes=("A", "B"))
    pairs = pairs[~(pairs.untilA <= pairs.tB) & ~(pairs.untilB <= pairs.tA)].sort_values(["idA", "idB"])
    pairs["overlap"] = pairs[["untilA", "untilB"]].min(axis=1) - pairs[["tA", "tB"]].max(axis=1)

    options = {"key": "key", "time": "t", "end": "until", "overlap": True}
    found = timejoin.interval_join(a, b, **options)
    pd.testing.assert_frame_equal(found, pairs.reset_index(drop=True), check_dtype=False)

    found = timejoin.aggregate_join(a, b, **options, aggregates="count(*) AS n, sum(overlap) AS total")
    groups = pairs.groupby("idA").overlap
    expected = a.join(pd.DataFrame({"n": groups.size(), "total": groups.sum(min_count=1)})).fillna({"n": 0})
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_an_included_date_is_its_whole_day():
    a = pl.DataFrame({"first": [date(2026, 3, 1)], "last": [date(2026, 3, 3)]})
    b = pl.DataFrame({"first": [date(2026, 3, 3)], "last": [date(2026, 3, 9)]})
    found = timejoin.interval_join(a, b, time="first", end="last", end_inclusive=True, overlap="days")
    assert found["days"].to_list() == [timedelta(days=1)]


EASTER = [date(2026, 4, 3), date(2026, 4, 6)]


@pytest.mark.parametrize(
    "holidays",
    [
        EASTER,
        set(EASTER),
        dict.fromkeys(EASTER, "Easter"),
        pd.to_datetime(EASTER),
        np.array(EASTER, "datetime64[D]"),
        pl.Series(EASTER),
        ("2026-04-03", "2026-04-06"),
    ],
)
def test_business_days_equal_numpy(holidays):
    days = pd.DataFrame({"t": pd.date_range("2026-03-20", "2026-04-20")})
    found = timejoin.interval_join(days[:20], days, time="t", lower="2bd", upper="2bd", holidays=holidays)
    expected = np.busday_offset(days.t[:20].to_numpy("datetime64[D]"), 2, roll="backward", holidays=EASTER)
    assert found.tB.tolist() == pd.to_datetime(expected).tolist()


def test_holidays_of_no_year_are_refused():
    days = pd.DataFrame({"t": pd.date_range("2026-03-20", periods=3)})
    with pytest.raises(ValueError, match="which years"):
        timejoin.window_join(days, days, time="t", within="1bd", holidays={})


def test_months_equal_a_date_offset_in_the_zone():
    days = pd.DataFrame({"t": pd.date_range("2026-01-25 09:00", "2026-05-05 09:00", tz="America/New_York")})
    options = {"time": "t", "lower": "1mo", "upper": "1mo", "window_zone": days.t.dt.tz}
    found = timejoin.interval_join(days[:60], days, **options)
    assert found.tB.tolist() == (days.t[:60] + pd.DateOffset(months=1)).tolist()


def test_an_ordinary_join_in_sql_runs_on_ranges():
    a, b = pa.table({"t": [1, 5, 9]}), pa.table({"start": [0, 6, None], "stop": [5, 4, 9]})
    query = "SELECT t, start FROM a JOIN b ON t BETWEEN start AND stop ORDER BY t"
    assert pa.table(timejoin.sql(query, a=a, b=b)).to_pydict() == {"t": [1, 5], "start": [0, 0]}
    assert "b_end=" in str(pa.table(timejoin.sql(f"EXPLAIN {query}", a=a, b=b)).to_pylist())
