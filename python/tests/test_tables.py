"""`timejoin.table`, as DataFusion, DuckDB and Arrow read it."""

import gc
import tempfile

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pytest
import timejoin
from polars.io.plugins import register_io_source

A = pa.table({"k": ["x", "y", "x"], "t": [30, 10, 20], "v": [1, 2, 3]})
B = pa.table({"k": ["x", "y"], "t": [21, 11], "w": [5, 6]})
JOIN = {"key": "k", "time": "t", "within": 1}


def registered(table):
    ctx = datafusion.SessionContext()
    ctx.register_table("pairs", table)
    return lambda query: ctx.sql(query).to_arrow_table().to_pydict()


@pytest.mark.parametrize(
    "as_input",
    [
        lambda a: a,
        pa.Table.to_pandas,
        pa.Table.to_reader,
        lambda a: pl.DataFrame(a).lazy(),
        duckdb.from_arrow,
    ],
)
def test_it_can_be_queried_again_and_again(as_input):
    pairs = timejoin.table("window", as_input(A), B, **JOIN)
    query = registered(pairs)
    assert pa.schema(pairs).names == ["k", "tA", "v", "tB", "w"]
    for _ in range(2):
        assert query("SELECT w, v FROM pairs WHERE k <> 'z' ORDER BY v") == {"w": [6, 5], "v": [2, 3]}
        assert query("SELECT count(*) AS n FROM pairs") == {"n": [2]}
        assert query("SELECT count(*) AS n FROM pairs p JOIN pairs q ON p.v <= q.v") == {"n": [3]}
        assert duckdb.sql("SELECT sum(p.w) FROM pairs p JOIN pairs q USING (v)").fetchall() == [(11,)]
        assert (
            pa.table(pairs).sort_by("v")["w"].to_pylist()
            == pl.DataFrame(pairs).sort("v")["w"].to_list()
            == [6, 5]
        )


def test_the_provider_outlives_the_object_and_a_limit_stops_the_join():
    rows = pa.table({"t": range(300_000)})
    query = registered(timejoin.table("interval", rows, rows, time="t", within=10**6))
    gc.collect()
    assert len(query("SELECT * FROM pairs LIMIT 3")["tA"]) == 3


def test_a_query_reads_only_its_columns():
    asked = []

    def scan(columns, *_):
        asked.append(columns)
        yield pl.DataFrame(A).select(columns or A.column_names)

    query = registered(
        timejoin.table("window", register_io_source(scan, schema=pl.DataFrame(A).schema), B, **JOIN)
    )
    assert asked == []
    assert query("SELECT sum(w) AS w FROM pairs") == {"w": [11]}
    assert asked == [["k", "t"]]


def test_a_file_is_read_for_each_query(tmp_path):
    (tmp_path / "a.csv").write_text("k,t\nx,20\n")
    query = registered(timejoin.table("window", tmp_path / "a.csv", B, **JOIN))
    assert query("SELECT w FROM pairs") == {"w": [5]}
    (tmp_path / "a.csv").write_text("k,t\ny,10\n")
    assert query("SELECT w FROM pairs") == {"w": [6]}
    (tmp_path / "a.csv").write_text("k,t\ny,10.5\n")
    with pytest.raises(Exception, match="types of an input have changed"):
        query("SELECT * FROM pairs")


def test_mistakes_show_at_once_and_bad_data_fails_the_query():
    with pytest.raises(ValueError, match="nope"):
        timejoin.table("window", A, B, key="nope", time="t", within=1)
    with pytest.raises(TypeError, match="`output` is for"):
        timejoin.table("window", A, B, **JOIN, output="o.csv")
    pairs = timejoin.table("window", A, B, **JOIN, sorted=True)
    for read in (lambda: registered(pairs)("FROM pairs"), lambda: pa.table(pairs)):
        with pytest.raises(Exception, match="sorted"):
            read()


@pytest.mark.parametrize("version", ["54.1.0", "56.0.0", "550.0.0"])
def test_another_major_version_is_an_error_whose_advice_works(version, monkeypatch):
    monkeypatch.setattr(datafusion, "__version__", version)
    pairs, ctx = timejoin.table("window", A, B, **JOIN), datafusion.SessionContext()
    with pytest.raises(Exception, match=f"works with datafusion 55, but that package's version is {version}"):
        ctx.register_table("pairs", pairs)
    assert ctx.from_arrow(pairs, "pairs").count() == 2


def test_the_copy_of_a_reader_goes_with_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    reader = A.to_reader()
    pairs = timejoin.table("window", reader, reader, **JOIN)
    assert len(list(tmp_path.iterdir())) == 1
    del pairs
    gc.collect()
    assert not list(tmp_path.iterdir())
