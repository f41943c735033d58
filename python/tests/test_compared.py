"""Keys and times get the right result, or a clear error."""

import datetime as dt

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin


def keyed(keys, build=pd.DataFrame):
    return build({"key": keys, "t": [0] * len(keys)})


def keys_of(a, b, how):
    return timejoin.window_join(a, b, key="key", time="t", within=0, how=how)["key"]


@pytest.mark.parametrize("as_column", [pd.Series, pd.Categorical])
def test_periods_are_compared_only_at_one_frequency(as_column):
    months = pd.DataFrame({"t": as_column(pd.period_range("2020-03", periods=2, freq="M"))})
    quarters = pd.DataFrame({"t": pd.period_range("2020Q1", periods=8, freq="Q")})
    assert timejoin.temporal_join(months, months[:1], time="t").tB.tolist() == [pd.Period("2020-03")] * 2
    for join in (
        lambda: timejoin.temporal_join(months, quarters, time="t"),
        lambda: timejoin.temporal_join(months.assign(u=0), quarters.assign(u=0), key="t", time="u"),
        lambda: timejoin.stream_join("temporal", months, quarters, time="t"),
        lambda: timejoin.sql("FROM a ASOF JOIN b MATCH_CONDITION (a.t >= b.t)", a=months, b=quarters),
    ):
        with pytest.raises(ValueError, match="not periods of one frequency"):
            join()


def test_differing_enums_keep_every_key():
    a = keyed(pl.Series(["x", "y"], dtype=pl.Enum(["y", "x"])), pl.DataFrame)
    b = keyed(pl.Series(["z", "x"], dtype=pl.Enum(["z", "x", "unused"])), pl.DataFrame)
    keys = keys_of(a, b, "full")
    assert (keys.to_list(), keys.dtype) == (["x", "y", "z"], pl.Enum(["y", "x", "z"]))
    assert keys_of(a, b, "inner").dtype == a["key"].dtype


@pytest.mark.parametrize(
    "values",
    [
        ["x", "y", "z"],
        [3, 2, 2**62 + 1],
        list(pd.interval_range(0, 3)),
        list(pd.period_range("2020-01", periods=3, freq="M")),
        list(pd.date_range("2026-01-01", periods=3, tz="Asia/Tokyo")),
    ],
)
@pytest.mark.parametrize("b_type", [pd.Categorical, pd.Series])
def test_categorical_keys_in_outer_joins(values, b_type):
    a, b = keyed(pd.Categorical(values[:2])), keyed(b_type([values[2], values[0]]))
    for how, expected in (("right", [0, 2]), ("full", [0, 1, 2])):
        keys = keys_of(a, b, how)
        assert (keys.tolist(), keys.dtype) == ([values[at] for at in expected], "category")
    assert keys_of(b, a, "full").tolist() == [values[2], values[0], values[1]]


def test_keys_come_back_in_their_common_type():
    assert keys_of(keyed([1, 2]), keyed(["1", "x"]), "full").tolist() == ["1", "2", "x"]
    assert keys_of(keyed(np.int8([1])), keyed([1, 300]), "full").tolist() == [1, 300]
    assert keys_of(keyed(pd.Categorical([None])), keyed(["x"]), "right").tolist() == ["x"]
    long = keyed(pl.Series([2**100, 1], dtype=pl.Int128), pl.DataFrame)
    assert keys_of(long[:1], long, "full").equals(long["key"], check_dtypes=True)
    coded = keyed(pa.array(["x", "y"]).dictionary_encode(), pa.table)
    assert keys_of(coded[:1], coded, "full").equals(coded["key"])


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_nan_key_counts_as_null(build):
    a = keyed([float("nan"), 1.0], build)
    assert len(keys_of(a, a, "inner")) == 1
    assert len(timejoin.window_join(a, a, key="key", time="t", within=0, nulls_equal=True)) == 2


def test_dates_among_datetimes_do_not_cut_off_the_hours():
    a = pd.DataFrame({"t": [dt.date(2026, 1, 1), dt.datetime(2026, 1, 2, 15), None]})
    b = pd.DataFrame({"t": pd.to_datetime(["2026-01-01 00:00", "2026-01-02 00:00", "2026-01-02 15:00"])})
    assert timejoin.window_join(a, b, time="t", within="0s").tB.tolist() == [b.t[0], b.t[2]]
    a.loc[0, "t"] = dt.datetime(2026, 1, 1, tzinfo=dt.UTC)
    with pytest.raises(ValueError, match="column t .* a zone with some that have none"):
        timejoin.window_join(a, b, time="t", within="0s")


def test_a_key_of_mixed_objects_is_refused_by_name():
    with pytest.raises((TypeError, ValueError), match="column key must be of one type"):
        keys_of(keyed([1, "x"]), keyed([1]), "inner")


def test_one_reader_as_both_sides():
    def reader():
        return pa.table({"t": range(10)}).to_reader(max_chunksize=2)

    rows = reader()
    assert len(timejoin.window_join(rows, rows, time="t", within=0)) == 10
    rows = reader()
    assert len(timejoin.sql("FROM window_join(a, b, time => 't', within => 0)", a=rows, b=rows)) == 10
    with pytest.raises(ValueError, match="one reader cannot be both sides"):
        timejoin.stream_join("window", rows, rows, time="t", within=0)


def test_two_relations_of_one_duckdb_connection():
    connection = duckdb.connect()
    a, b = (connection.sql("SELECT range AS t FROM range(5000)") for _ in "ab")
    assert len(timejoin.window_join(a, b, time="t", within=0)) == 5000
    assert len(timejoin.stream_join("window", a, b, time="t", within=0, sorted=True).read_all()) == 5000


def test_order_is_noticed_across_chunks_and_changes_no_result():
    times = np.arange(70_000)
    for a in (times, np.roll(times, 32_768), times[::-1]):
        table = pa.table({"t": a})
        result = timejoin.temporal_join(table, pa.table({"t": times[::2]}), time="t")
        assert np.array_equal(result["tB"], a // 2 * 2)
