"""A column that the join does not compute with comes back as it went in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin
from hypothesis import given, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, deadline=None, max_examples=250, database=None)

DAYS = pd.date_range("2026-03-28", periods=4, tz="Europe/Berlin")
PANDAS = [
    pd.Series(pd.cut([1, 5, 9, np.nan], [0, 3, 6, 10])),
    pd.Series(pd.period_range("2020-01", periods=4, freq="M"), dtype="category"),
    pd.Series(pd.period_range("2020Q1", periods=4, freq="Q")),
    pd.Series(DAYS, dtype="category"),
    pd.Series(DAYS),
    pd.Series(DAYS.tz_localize(None).as_unit("s")),
    pd.Series(DAYS - DAYS[0]),
    pd.Series(pd.interval_range(0.0, 4.0)),
    pd.Series([1, "x", 2.5, None], dtype=object),
    pd.Series([{"a": 1}, {}, [1, "x"], (2,)], dtype=object),
    pd.Series(["w", "x", "y", "z"], dtype=object),
    pd.Series(list(DAYS), dtype=object),
    pd.Series([Decimal("1.10"), dt.date(2026, 1, 1), b"x", dt.datetime(2026, 1, 1, 5)], dtype=object),
    pd.Series([1j, 2, 3 + 4j, 0]),
    pd.Series(pd.arrays.SparseArray([0.0, 1.5, 0.0, np.nan], fill_value=0.0)),
    pd.Series(pd.arrays.SparseArray([0, 2**62 + 1, 0, 1])),
    pd.Series([2**63, 1, 2, 3], dtype="uint64"),
    pd.Series([-1, 0, 1, 2], dtype="int8"),
    pd.Series([0.1, np.nan, np.inf, -0.0], dtype="float32"),
    pd.Series([True, False, True, True]),
    pd.Series([True, None, False, True], dtype="boolean"),
    pd.Series([2**62 + 1, None, 0, 1], dtype="Int64"),
    pd.Series(["a", None, "", "é"], dtype="string"),
    pd.Series([[1], [], None, [2, 3]], dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
]
POLARS = [
    pl.Series([None] * 4),
    pl.Series([{"a": 1}, 2, "x", (3,)], dtype=pl.Object),
    pl.Series([2**126, -1, None, 0], dtype=pl.Int128),
    pl.Series([[], [], None, []]),
    pl.Series([[1], [], None, [2, 3]]),
    pl.Series([[1, 2], None, [3, 4], [5, None]], dtype=pl.Array(pl.Int8, 2)),
    pl.Series([{"a": 1, "n": None}, None, {"a": None, "n": None}, {"a": 2, "n": None}]),
    pl.Series(["q", "p", None, "q"], dtype=pl.Enum(["q", "r", "p"])),
    pl.Series(["q", "p", None, "q"], dtype=pl.Categorical),
    pl.Series([1, 2, None, 3], dtype=pl.Datetime("ms", "Asia/Tokyo")),
    pl.Series([Decimal("1.10"), None, Decimal(0), Decimal(5)], dtype=pl.Decimal(9, 2)),
    pl.Series([dt.time(1), None, dt.time(2), dt.time(3)]),
    pl.Series([b"\0", b"", None, b"x"]),
    pl.Series([0.5, float("inf"), None, 1], dtype=pl.Float32),
]
ARROW = [
    pa.array(["a", None, "a text too long to be inline", ""], pa.string_view()),
    pa.array(["a", None, "b", "a"]).dictionary_encode(),
    pa.array([[("k", 1)], [], None, [("j", 2)]], pa.map_(pa.string(), pa.int8())),
    pa.array([b"0123456789abcdef", None] * 2, pa.uuid()),
    pa.nulls(4),
]


@st.composite
def jobs(draw, samples):
    """Each side's times and, for each payload, its sample and the places in that; and the options."""

    def side():
        times = draw(st.lists(st.integers(0, 8), max_size=6))
        picks = st.lists(st.integers(0, 3), min_size=len(times), max_size=len(times))
        payloads = draw(st.lists(st.tuples(st.sampled_from(samples), picks), min_size=1, max_size=3))
        return times, [payload for payload in payloads for _ in range(draw(st.sampled_from([1, 1, 18])))]

    return side(), side(), draw(st.sampled_from(["inner", "left", "right", "full", "semi", "anti"]))


def expected_positions(a, b, how):
    partners = [[j for j, other in enumerate(b) if abs(other - own) <= 1] for own in a]
    if how in ("semi", "anti"):
        return [(i, None) for i, found in enumerate(partners) if bool(found) == (how == "semi")]
    alone = [None] if how in ("left", "full") else []
    pairs = [(i, j) for i, found in enumerate(partners) for j in found or alone]
    unpaired = [(None, j) for j in range(len(b)) if all(j not in found for found in partners)]
    return pairs + (unpaired if how in ("right", "full") else [])


def payloads_and_results(job, build):
    """For each payload that is in the result: the input's column, the positions and the result's column."""
    (a_times, a_payloads), (b_times, b_payloads), how = job
    a, b = build(a_times, a_payloads, "a"), build(b_times, b_payloads, "b")
    result = timejoin.interval_join(a, b, time="t", within=1, how=how)
    assert type(result) is type(a)
    positions = expected_positions(a_times, b_times, how)
    assert len(result) == len(positions)
    sides = [(a, a_payloads, "a"), (b, b_payloads, "b")][: 1 if how in ("semi", "anti") else 2]
    for side, (frame, payloads, prefix) in enumerate(sides):
        for name in (f"{prefix}{at}" for at in range(len(payloads))):
            yield frame[name], [pair[side] for pair in positions], result[name]


@seeded
@given(jobs(PANDAS))
def test_pandas(job):
    def build(times, payloads, prefix):
        columns = {
            f"{prefix}{at}": sample.take(picks).reset_index(drop=True)
            for at, (sample, picks) in enumerate(payloads)
        }
        frame = pd.DataFrame({**columns, "t": pd.Series(times, dtype="int64")})
        return frame.set_axis([7] * len(times))

    for source, positions, column in payloads_and_results(job, build):
        if None not in positions:
            pd.testing.assert_series_equal(column, source.take(positions).reset_index(drop=True))
            continue
        nullable = {
            "uint64": "UInt64",
            "int8": "Int8",
            "bool": "object",
            "Sparse[int64, 0]": "Sparse[object, 0]",
        }
        assert str(column.dtype) == nullable.get(str(source.dtype), str(source.dtype))
        for value, is_missing, position in zip(column, column.isna(), positions, strict=True):
            assert is_missing == (position is None or source.isna().iloc[position])
            assert is_missing or value == source.iloc[position]


@seeded
@given(jobs(POLARS))
def test_polars(job):
    def build(times, payloads, prefix):
        columns = [
            sample.gather(pl.Series(picks, dtype=pl.UInt32)).alias(f"{prefix}{at}")
            for at, (sample, picks) in enumerate(payloads)
        ]
        return pl.DataFrame([*columns, pl.Series("t", times, pl.Int64)])

    for source, positions, column in payloads_and_results(job, build):
        assert column.dtype == source.dtype
        values = source.to_list()
        assert column.to_list() == [None if position is None else values[position] for position in positions]


@seeded
@given(jobs(ARROW))
def test_arrow(job):
    def build(times, payloads, prefix):
        columns = {
            f"{prefix}{at}": pa.chunked_array([sample[pick : pick + 1] for pick in picks], sample.type)
            for at, (sample, picks) in enumerate(payloads)
        }
        return pa.table({**columns, "t": pa.array(times, pa.int64())})

    for source, positions, column in payloads_and_results(job, build):
        assert column.type == source.type
        values = source.to_pylist()
        assert column.to_pylist() == [None if at is None else values[at] for at in positions]


def test_labels_that_are_no_text_stay_unless_they_take_a_suffix():
    a, b = pd.DataFrame({0: ["k"], 1: [5], 2: [0.5]}), pd.DataFrame({0: ["k"], 1: [5], 3: ["x"]})
    assert timejoin.window_join(a, b, key=0, time=1, within=0).columns.tolist() == [0, "1A", 2, "1B", 3]
    levels = pd.DataFrame({("x", "t"): [5]})
    assert timejoin.window_join(levels, b, a_time=("x", "t"), b_time=1, within=0).columns[0] == ("x", "t")


@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("join", ["function", "sql"])
def test_the_result_is_writable_and_independent(width, join):
    values = np.arange(3.0 * width).reshape(3, width)
    a = pd.DataFrame(values, columns=[f"v{at}" for at in range(width)], copy=False).assign(t=[1, 2, 3])
    if join == "sql":
        result = timejoin.sql("SELECT *, t AS tA, t - t AS gap FROM a", a=a)
    else:
        result = timejoin.temporal_join(a, a[["t"]], time="t", gap="gap")
    values[1] = -1
    assert result.v0[1] == width
    for name in ("v0", "tA", "gap"):
        result.loc[0, name] = 99
    assert (a.v0[0], a.t[0]) == (0, 1)


def test_a_frame_of_another_library_is_converted():
    a = pd.DataFrame({"t": [1, 5], "o": [{}, 1]})
    b = pl.DataFrame(
        {"t": [1], "n": [2**62 + 1], "none": [None], "e": pl.Series(["p"], dtype=pl.Enum(["p"]))}
    )
    result = timejoin.window_join(a, b, time="t", within=0, how="left")
    assert (result.n[0], result.n.dtype, result.e[0], result.e.dtype) == (2**62 + 1, "Int64", "p", "category")
    with pytest.raises((TypeError, ValueError), match="column o must be of one type"):
        timejoin.window_join(b, a, time="t", within=0)


def test_a_wide_result_is_independent_too():
    a = pd.DataFrame(np.ones((100, 1000))).add_prefix("v").assign(t=range(100))
    a = a[["t", *a.columns[:-1]]]
    result = timejoin.temporal_join(a, a[1:], time="t", how="left", suffixes=("", "B"))
    result.loc[0, "v0"] = result.loc[1, "v0B"] = 2.0
    a.loc[2, "v0"] = 3.0
    assert (a.v0[:3].tolist(), result.v0[:3].tolist(), result.v0B[1:3].tolist()) == (
        [1, 1, 3],
        [2, 1, 1],
        [2, 1],
    )
    assert result.columns.dtype == a.columns.dtype and result.columns.name is None


def test_a_long_result_is_independent_too():
    a = pd.DataFrame({"t": np.arange(250_000), "v": 1.0}).set_axis(np.arange(250_000)[::-1])
    result = timejoin.temporal_join(a, a[1:], time="t", how="left")
    result.loc[0, "vA"] = result.loc[1, "vB"] = 2.0
    a.iloc[2, 1] = 3.0
    assert (a.v[:3].tolist(), result.vA[:3].tolist(), result.vB[1:3].tolist()) == (
        [1, 1, 3],
        [2, 1, 1],
        [2, 1],
    )
