import doctest
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin

ROOT = Path(__file__).parents[2]
JFK, LGA = ROOT / "data/flights/jfk.csv", ROOT / "data/flights/lga.csv"
FLIGHTS = {"key": "dest", "time": "scheduled"}


@pytest.mark.parametrize(
    ("read", "kind"),
    [
        (lambda path: pd.read_csv(path, parse_dates=["scheduled"]), pd.DataFrame),
        (lambda path: pd.read_csv(path, parse_dates=["scheduled"], index_col="scheduled"), pd.DataFrame),
        (lambda path: pl.read_csv(path, try_parse_dates=True), pl.DataFrame),
        (lambda path: duckdb.connect().read_csv(str(path)), pa.Table),
        (lambda path: path, pa.Table),
    ],
)
def test_the_flights_come_back_as_they_came(read, kind):
    pairs = timejoin.window_join(read(JFK), read(LGA), within=timedelta(minutes=15), **FLIGHTS)
    assert isinstance(pairs, kind)
    assert len(pairs) == 690


def test_the_other_joins_and_sql():
    a, b = pl.scan_csv(JFK, try_parse_dates=True), str(LGA)
    assert len(timejoin.interval_join(a, b, within="15m", **FLIGHTS).collect()) == 857
    assert len(timejoin.tumbling_join(JFK, b, size=pd.Timedelta("1h"), **FLIGHTS)) == 1181
    query = "SELECT scheduledA FROM window_join(a, b, key => 'dest', time => 'scheduled', within => '15m')"
    assert timejoin.sql(query, a=a.collect(), b=b).shape == (690, 1)


def test_rows_are_in_the_order_of_a_with_b_alone_last():
    a, b = pa.table({"t": [30, 10, 99, 20]}), pa.table({"t": [70, 21, 11, 0, 19]})
    rows = timejoin.interval_join(a, b, time="t", within=1.5, how="full").to_pydict()
    assert rows == {"tA": [30, 10, 99, 20, 20, None, None], "tB": [None, 11, None, 21, 19, 70, 0]}


def test_pandas_types_survive():
    times = pd.to_datetime(["2026-03-01 12:00", "2026-03-01 13:00"]).tz_localize("Europe/Berlin")
    size = pd.Categorical(["small", "large"], categories=["small", "medium", "large"], ordered=True)
    a = pd.DataFrame({"key": pd.Categorical(["x", "y"]), "t": times, "size": size})
    b = pd.DataFrame({"key": ["x", "z"], "t": times, "n": pd.array([1, 2], "Int16"), "id": [2**62 + 1, 5]})
    result = timejoin.window_join(a, b, key="key", time="t", within="1s", how="full")
    assert list(result.key) == ["x", "y", "z"]
    assert result.key.dtype == "category"
    assert (result["size"].dtype, result.tA.dtype, result.n.dtype) == (size.dtype, times.dtype, b.n.dtype)
    assert result.id[0] == 2**62 + 1


def test_polars_types_survive():
    schema = {
        "key": pl.Categorical(),
        "t": pl.Datetime("ms", "Asia/Tokyo"),
        "e": pl.Enum(["q", "p"]),
        "n": pl.Int8,
    }
    a = pl.DataFrame({"key": ["x", "y"], "t": [1, 2], "e": ["p", "q"], "n": [None, 1]}, schema=schema)
    result = timejoin.temporal_join(a, a[:1], key="key", time="t", how="left")
    assert result.dtypes == a.dtypes + a.dtypes[1:]
    assert result["eB"].to_list() == ["p", None]


def test_mistakes_raise_clear_exceptions():
    a = pd.DataFrame({"t": [1]})
    with pytest.raises(TypeError, match="tolerance"):
        timejoin.window_join(a, a, time="t", tolerance=1)
    with pytest.raises(ValueError, match="no column 'when'; its columns are: t$"):
        timejoin.window_join(a, a, time="when", within=1)
    with pytest.raises(OSError, match="nowhere.csv"):
        timejoin.window_join("nowhere.csv", a, time="t", within=1)
    with pytest.raises(TypeError, match="list"):
        timejoin.window_join([1], a, time="t", within=1)


def test_window_joiner_takes_any_hashable_key():
    joiner = timejoin.WindowJoiner(5, keep_dropped=True)
    assert joiner.push_a((1, "x"), 10, {"any": "value"}) is None
    assert joiner.push_b((1.0, "x"), 12).a_val == {"any": "value"}
    joiner.push_a("old", 12, "a")
    joiner.push_b("new", 20, "b")
    joiner.push_b("new", 1, "c")
    assert joiner.take_dropped() == [("A", "old", 12, "a", "unmatched"), ("B", "new", 1, "c", "late")]
    assert (joiner.current_time, joiner.waiting, joiner.evicted, joiner.late) == (20, 1, 1, 1)
    assert [event.value for event in joiner.drain()] == ["b"]
    with pytest.raises(TypeError, match="unhashable"):
        joiner.push_a([], 1)


def test_importing_loads_no_frame_library():
    code = "import sys, timejoin; assert not {'pandas', 'polars', 'pyarrow'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_examples_in_the_docs_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
    for module in (timejoin, timejoin._joiner):
        assert doctest.testmod(module).failed == 0
