"""Joins of a Polars `LazyFrame`, against the same joins of the collected frames."""

import os
import random
import signal
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

A = pl.DataFrame({"k": ["x", "y", "x"], "t": [30, 10, 20], "v": [1, 2, 3], "u": ["p", "q", "r"]})
B = pl.DataFrame({"k": ["x", "y", "z"], "t": [21, 11, 0], "w": [5, 6, 7], "u": ["s", "t", "u"]})
JOIN = {"key": "k", "time": "t", "within": 1}


def watched(frame, asked):
    def scan(columns, *_):
        asked.append(columns or frame.columns)
        yield frame.select(columns or frame.columns)

    return register_io_source(scan, schema=frame.schema)


def assert_same(join, a, b, **options):
    eager = join(a, b.collect() if isinstance(b, pl.LazyFrame) else b, **options)
    assert_frame_equal(join(a.lazy(), b, **options).collect(), eager, check_exact=True)


def test_nothing_is_read_until_it_is_collected(tmp_path):
    pairs = timejoin.window_join(
        pl.scan_parquet(tmp_path / "a.parquet"), pl.scan_csv(tmp_path / "b.csv"), **JOIN
    )
    A.write_parquet(tmp_path / "a.parquet")
    B.write_csv(tmp_path / "b.csv")
    for engine in ("in-memory", "streaming"):
        assert_frame_equal(pairs.collect(engine=engine), timejoin.window_join(A, B, **JOIN))
    pairs.sink_parquet(tmp_path / "pairs.parquet")
    assert pl.read_parquet(tmp_path / "pairs.parquet")["v"].to_list() == [2, 3]


def test_the_selected_columns_reach_the_inputs():
    asked = [], []
    pairs = timejoin.window_join(watched(A, asked[0]), watched(B, asked[1]), **JOIN)
    assert pairs.collect_schema().names() == ["k", "tA", "v", "uA", "tB", "w", "uB"]
    assert asked == ([], [])
    assert pairs.filter(pl.col("w") > 5).select("uA").collect().to_dict(as_series=False) == {"uA": ["q"]}
    assert asked == ([["k", "t", "u"]], [["k", "t", "w"]])
    assert pairs.select(pl.len()).collect().item() == 2
    assert asked[0][1:] == asked[1][1:] == [["k", "t"]]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_steps_above_it_keep_their_meaning(engine):
    rows = pl.DataFrame({"t": range(100_000)}).with_columns(odd=pl.col("t") % 2).rename({"odd": "^odd.*$"})
    lazy, eager = (timejoin.window_join(a, rows.select("t"), time="t", within=0) for a in (rows.lazy(), rows))
    for step in (
        lambda it: it.head(70_000).filter(pl.col("tB") % 2 == 1),
        lambda it: it.filter(pl.col("tB") > 50_000).head(3).select("tA"),
        lambda it: it.tail(2),
        lambda it: it.head(0),
        lambda it: it.select("tA").join(it.select("tB"), left_on="tA", right_on="tB").sort("tA"),
    ):
        assert_frame_equal(step(lazy).collect(engine=engine), step(eager))


@pytest.mark.parametrize("seed", range(60))
def test_rows_and_their_order_are_those_of_the_collected_frames(seed):
    rng = random.Random(seed)

    def frame(name):
        times = [rng.randrange(60) for _ in range(rng.randrange(40))]
        times = sorted(times) if is_sorted else [rng.choice([t] * 9 + [None]) for t in times]
        rows = {"k": rng.choices(["x", "y", None], k=len(times)), "t": times, name: range(len(times))}
        return pl.DataFrame(rows, {"k": pl.String, "t": pl.Int64, name: pl.Int64})

    is_sorted, how = rng.random() < 0.4, rng.choice(["inner", "left", "right", "full", "semi", "anti"])
    kind, options = rng.choice(
        [
            ("window", {"within": 5, "how": how, "policy": rng.choice([None, "closest_first", "optimal"])}),
            ("interval", {"lower": -3, "upper": 9, "how": how, "b_where": "w % 5 > 0"}),
            ("temporal", {"direction": rng.choice(["forward", "nearest"]), "how": "left", "gap": True}),
            ("temporal", {"horizons": [5, -5, 0], "how": "left"}),
            ("tumbling", {"size": 10, "how": how, "status": how == "full"}),
            ("aggregate", {"within": 7, "aggregates": "count(*) AS n, max(w) AS most"}),
        ]
    )
    options |= {"key": "k", "time": "t", "sorted": is_sorted}
    assert_same(getattr(timejoin, f"{kind}_join"), frame("v"), frame("w").lazy(), **options)


def test_a_result_larger_than_the_limit_waits_on_the_disk():
    rows = pl.DataFrame({"t": range(400_000)}).sample(fraction=1, shuffle=True, seed=1)
    rows = rows.with_columns(pl.col("t").cast(pl.String).str.pad_start(20).alias("text"))
    assert_same(
        timejoin.window_join,
        rows,
        rows.head(300_000).lazy(),
        time="t",
        within=0,
        how="left",
        memory_limit="8M",
    )


LEVELS = pl.Enum(["low", "medium", "high"])
PAYLOADS = [
    pl.Series(["high", None, "low"], dtype=LEVELS),
    pl.Series(["b", "a", None], dtype=pl.Categorical),
    pl.Series([["high"], None, []], dtype=pl.List(LEVELS)),
    pl.Series([[1, 2], None, [3, 4]], dtype=pl.Array(pl.Int8, 2)),
    pl.Series([{"x": ["long enough to need a buffer"]}, None, {"x": None}]),
    pl.Series([2**100, None, -1], dtype=pl.Int128),
    pl.Series([Decimal("1.50"), None, Decimal(2)]),
    pl.Series([datetime(2026, 3, 29, 2, 30), None, datetime(1, 1, 1)]),
    pl.Series([datetime(2026, 1, 1)] * 3, dtype=pl.Datetime("ms", "Asia/Tokyo")),
    pl.Series([time(1), None, time(2)]),
    pl.Series([date(2026, 1, 1)] * 3),
    pl.Series([timedelta(1)] * 3),
    pl.Series([b"\xff", None, b""]),
    pl.Series([float("nan"), None, -0.0], dtype=pl.Float32),
    pl.Series([None] * 3),
]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("payload", PAYLOADS, ids=lambda payload: str(payload.dtype))
def test_a_column_comes_back_as_it_went_in(payload, zone):
    a, b = (frame.with_columns(p=payload) for frame in (A, B))
    assert_same(timejoin.window_join, a, b.lazy(), **JOIN, how="full", timezone=zone)


def test_a_zone_leaves_the_times_of_another_library_as_they_are():
    b = B.with_columns(seen=datetime(2026, 1, 1, 12)).to_pandas()
    assert_same(timejoin.window_join, A, b, **JOIN, timezone="Asia/Tokyo")


def test_python_objects_come_back_too():
    a = A.with_columns(p=pl.Series([print, len, id], dtype=pl.Object))
    assert timejoin.window_join(a.lazy(), B, **JOIN).collect()["p"].to_list() == [len, id]


@pytest.mark.parametrize("how", ["inner", "full"])
def test_categories_as_keys_and_in_conditions(how):
    shared = pl.Enum(["z", "y", "x"])
    for key in (shared, pl.Categorical):
        a, b = (
            it.with_columns(pl.col("k").cast(key), level=PAYLOADS[0].fill_null("medium")) for it in (A, B)
        )
        assert_same(timejoin.window_join, a, b.lazy(), **JOIN, how=how, condition="a.level < b.level")

    a = A.with_columns(pl.col("k").cast(pl.Enum(["x", "y"])))
    keys = timejoin.window_join(a.lazy(), B, **JOIN, how=how).collect()["k"]
    assert keys.to_list() == {"inner": ["y", "x"], "full": ["x", "y", "x", "z"]}[how]
    assert keys.dtype == {"inner": a["k"].dtype, "full": pl.String}[how]


def test_b_may_be_any_input(tmp_path):
    B.write_csv(tmp_path / "b.csv")
    indexed = B.to_pandas().set_index("k").assign(c=pd.Categorical(["c", "d", "c"]))
    for b in (B, indexed, B.to_dict(as_series=False), tmp_path / "b.csv"):
        assert_same(timejoin.window_join, A, b, **JOIN, how="full")
    once = timejoin.window_join(A.lazy(), pa.table(B).to_reader(), **JOIN)
    assert once.collect().height == once.collect().height == 2
    chained = timejoin.temporal_join(once, once.select("k", "tB", z="w"), key="k", time="tB")
    assert chained.collect()["z"].to_list() == [6, 5]


def test_wrong_options_fail_at_once_and_all_else_at_collect():
    with pytest.raises(ValueError, match="within"):
        timejoin.window_join(A.lazy(), B, time="t")
    with pytest.raises(TypeError, match="collect the `LazyFrame` first"):
        timejoin.window_join(A.lazy(), B, **JOIN, summary=True)
    for a, options, words in [
        (A.lazy(), JOIN | {"key": "nope"}, "nope"),
        (A.lazy(), JOIN | {"sorted": True}, "sorted"),
        (A.lazy().with_columns(pl.col("u").cast(pl.Int8)), JOIN, "conversion from `str` to `i8`"),
    ]:
        pairs = timejoin.window_join(a, B, **options)
        with pytest.raises(Exception, match=words):
            pairs.collect()


def test_late_rows_arrive_whole():
    late = []
    pairs = timejoin.window_join(
        A.lazy(), B, **JOIN, a_lateness=10, on_late=lambda *given: late.append(given[2])
    )
    assert pairs.select("w").collect()["w"].to_list() == [5]
    assert [rows.to_pylist() for rows in late] == [[{"k": "y", "t": 10, "v": 2, "u": "q"}]]


def test_it_needs_only_one_of_polars_threads():
    script = (
        "import polars as pl, timejoin; a = pl.LazyFrame().select(t=pl.int_range(500_000));"
        "first = timejoin.window_join(a, a, time='t', within=0, sorted=True).select(t='tA');"
        "print(timejoin.window_join(first, a, time='t', within=0).select(pl.len()).collect().item())"
    )
    env = os.environ | {"POLARS_MAX_THREADS": "1"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=env, text=True, timeout=120) == "500000\n"
    )


def test_a_polars_that_would_hide_errors_is_refused(monkeypatch):
    monkeypatch.setattr(pl, "__version__", "1.37.1")
    for call in (timejoin.window_join, partial(timejoin.stream_join, "window")):
        with pytest.raises(ImportError, match="Polars 1.38 or later"):
            call(A.lazy(), B, **JOIN)


ENDLESS = """
import signal, sys, threading
# Polars adds its own handler as it is imported.
signal.signal(signal.SIGINT, signal.default_int_handler)
import polars as pl, timejoin
a = pl.LazyFrame({"t": range(300_000)})
join = {"time": "t", "within": 10**6, "condition": "a.t + b.t < 0"}
threading.Timer(0.5, lambda: print("joining", flush=True)).start()
eval(sys.argv[1])
"""


@pytest.mark.parametrize(
    "call",
    [
        "timejoin.interval_join(a, a, **join).collect()",
        "timejoin.interval_join(a.collect(), a, **join)",
        "next(timejoin.stream_join('interval', a, a, **join))",
    ],
)
def test_ctrl_c_stops_a_join_that_has_given_no_row(call):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", ENDLESS, call], text=True, **pipes) as child:
        try:
            assert child.stdout.readline() == "joining\n"
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
