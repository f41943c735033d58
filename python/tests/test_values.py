"""No guessed type decides an answer."""

import json
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin
from timejoin import TimejoinWarning

AT_THREE = pa.table({"t": [3]})
LEVELS = ["low", "medium", "high"]


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("prices", [[10, 11], [10.0, 11.0], [Decimal(10), Decimal(11)]])
def test_a_division_divides_in_every_type(prices):
    b = pa.table({"t": [1, 2], "price": prices, "size": [1, 3]})
    items = "sum(price * size) / sum(size) AS vwap, sum(price) // 2 AS half"
    joined = timejoin.aggregate_join(AT_THREE, b, time="t", within=5, aggregates=items)
    with timejoin.stream_join("aggregate", AT_THREE, b, time="t", within=5, aggregates=items) as stream:
        streamed = stream.read_all()
    for result in [joined, streamed, timejoin.sql(f"SELECT {items} FROM b", b=b)]:
        assert result.select(["vwap", "half"]).to_pylist() == [{"vwap": 10.75, "half": 10}]


def test_sql_neither_wraps_nor_groups_by_a_division():
    a = pd.DataFrame({"x": [5_000_000_000]})
    with pytest.raises(ValueError, match="overflow"):
        timejoin.sql("SELECT x * x FROM a", a=a)
    with pytest.raises(ValueError, match="//"):
        timejoin.sql("SELECT x / 60 FROM a GROUP BY 1", a=a)


def test_ordered_categories_keep_their_order(tmp_path):
    values = ["medium", "high", "low"]
    frame = pd.DataFrame({"t": [1, 2, 3], "level": pd.Categorical(values, LEVELS, ordered=True)})
    frame.to_parquet(tmp_path / "levels.parquet", row_group_size=2)
    enum = pl.DataFrame({"t": [1, 2, 3], "level": pl.Series(values, dtype=pl.Enum(LEVELS))})
    for b in [frame, enum, tmp_path / "levels.parquet"]:
        worst = timejoin.aggregate_join(AT_THREE, b, time="t", within=5, aggregates="max(level) AS worst")
        assert worst["worst"].to_pylist() == ["high"]
        ordered = timejoin.sql("SELECT t FROM b ORDER BY level", first=AT_THREE, b=b)
        assert ordered["t"].to_pylist() == [3, 1, 2]


def test_an_odd_cell_is_named_and_the_advice_works(tmp_path):
    b = write(tmp_path, "b.csv", "t,amount\n1,9.50\n2,10.00\n3,pending\n")
    most = {"time": "t", "within": 5, "aggregates": "max(amount) AS most"}
    with pytest.raises(ValueError, match="'pending'.*`null`"):
        timejoin.aggregate_join(AT_THREE, b, **most)
    with pytest.raises(ValueError, match="'pending'.*`null`"):
        timejoin.sql("SELECT sum(amount) FROM b", b=b)
    result = timejoin.aggregate_join(AT_THREE, b, **most, null=["pending"])
    assert result["most"].to_pylist() == [Decimal("10.00")]
    assert all(field.metadata is None for field in result.schema)


def test_keys_beside_a_text_file_are_cleaned(tmp_path):
    a = pd.DataFrame({"key": ["AB1   ", "Zu\u0308rich", "N/A"], "t": [1, 2, 3]})
    b = write(tmp_path, "b.csv", "key,t\nAB1,1\nZ\u00fcrich,2\nN/A,3\n")
    with pytest.warns(TimejoinWarning, match="'N/A'.*`null`"):
        pairs = timejoin.window_join(a, b, key="key", time="t", within=0)
    assert list(pairs.key) == ["AB1   ", "Zu\u0308rich"]
    assert len(timejoin.window_join(a, b, key="key", time="t", within=0, null=[])) == 3


def test_timezone_is_the_zone_of_the_run(tmp_path):
    a = write(tmp_path, "a.csv", "t\n2026-03-02 09:00\n")
    b = write(tmp_path, "b.csv", "t,day\n2026-03-01 20:00,sunday\n2026-03-02 20:00,monday\n")
    options = {"time": "t", "size": "1d", "timezone": "America/Los_Angeles"}
    with timejoin.stream_join("tumbling", a, b, **options) as stream:
        streamed = stream.read_all()
    query = "SELECT day FROM tumbling_join(a, b, time => 't', size => '1d')"
    in_sql = timejoin.sql(query, a=a, b=b, timezone=options["timezone"])
    for result in [timejoin.tumbling_join(a, b, **options), streamed, in_sql]:
        assert result["day"].to_pylist() == ["monday"]


def test_newest_first(tmp_path):
    b = write(tmp_path, "b.csv", "t,balance\n4,later\n2,closing\n2,opening\n1,first\n")
    for join in [
        lambda: timejoin.temporal_join(AT_THREE, pd.read_csv(b), time="t"),
        lambda: timejoin.stream_join("temporal", AT_THREE, b, time="t").read_all(),
        lambda: timejoin.sql("SELECT * FROM a ASOF JOIN b ON a.t >= b.t", a=AT_THREE, b=b),
    ]:
        with pytest.warns(TimejoinWarning, match="newest_first"):
            join()
    assert timejoin.temporal_join(AT_THREE, b, time="t", b_newest_first=True)["balance"].to_pylist() == [
        "closing"
    ]


def test_bad_rows_are_set_aside_and_counted(tmp_path):
    b, bad = write(tmp_path, "b.csv", "t,v\n3,x\n4\n"), tmp_path / "bad.jsonl"
    with timejoin.stream_join("window", AT_THREE, b, time="t", within=0, bad_rows=bad) as stream:
        assert stream.read_all().num_rows == 1
        assert (stream.counts.b.rows, stream.counts.b.invalid) == (2, 1)
    assert json.loads(bad.read_text())["raw"] == "4"


def test_copy_is_safe(tmp_path):
    a = write(tmp_path, "a.csv", "t,note\n1,=1+1\n")
    with pytest.raises(ValueError, match="would overwrite the input"):
        timejoin.sql(f"COPY a TO '{a}'", a=a)
    timejoin.sql(f"COPY a TO '{tmp_path}/copy.csv'", a=a)
    assert (tmp_path / "copy.csv").read_text() == "t,note\n1,'=1+1\n"
