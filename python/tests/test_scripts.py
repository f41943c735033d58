"""`timejoin.sql` with several statements, and with files that the query names."""

import pandas as pd
import polars as pl
import pytest
import timejoin


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "b.csv").write_text("t;w\n2;1,5\n9;2,5\n")


def test_a_script_gives_the_rows_of_its_last_statement(tmp_path):
    script = """
        CREATE TABLE pairs AS FROM window_join(a, 'b.csv', time => 't', within => 1);
        SELECT 'passed over';
        COPY pairs TO 'pairs.csv';
        SELECT count(*) AS n FROM 'b.csv' b ASOF JOIN pairs MATCH_CONDITION (b.t >= pairs.tB);
    """
    (tmp_path / "script.sql").write_text(script, "utf-8-sig")
    for query in (script, tmp_path / "script.sql"):
        result, summaries = timejoin.sql(query, a=pd.DataFrame({"t": [1, 5]}), summary=True)
        assert result.to_dict("list") == {"n": [2]}
        assert [summary.pairs for summary in summaries] == [1, 2]
    assert (tmp_path / "pairs.csv").read_text() == "tA,tB,w\n1,2,1.5\n"
    assert timejoin.sql("COPY 'b.csv' TO 'b.parquet'").to_pylist() == [{"count": 2}]
    assert timejoin.sql("CREATE VIEW v AS SELECT 1").shape == (0, 0)


def test_an_error_names_its_statement():
    with pytest.raises(ValueError, match=r"statement 2, from line 2: .*nope"):
        timejoin.sql("SELECT 1;\nSELECT nope FROM 'b.csv'")
    with pytest.raises(FileNotFoundError, match="none.csv"):
        timejoin.sql("FROM 'none.csv'")


def test_a_keyword_is_an_option_unless_the_query_reads_a_table_by_its_name(tmp_path, monkeypatch):
    assert timejoin.sql("FROM 'b.csv'", no_header=True, threads=1).num_rows == 3
    assert timejoin.sql("FROM late, Output", late="b.csv", output={"x": [1]}).shape == (2, 3)
    assert timejoin.sql("SELECT 1 AS n", schema=pl.LazyFrame()).collect().item() == 1
    with pytest.raises(TypeError, match="call `timejoin.run`"):
        timejoin.sql("FROM 'b.csv'", output="o.csv")
    assert timejoin.run("FROM 'b.csv'", output="o", format="jsonl") is None
    monkeypatch.setenv("HOME", str(tmp_path))
    assert timejoin.sql("FROM '~/o'").num_rows == 2


def test_late_rows_are_saved_or_warned_of(tmp_path):
    query, a = "FROM window_join(a, a, time => 't', within => 0, a_lateness => 0)", {"t": [5, 1]}
    with pytest.warns(timejoin.TimejoinWarning, match="1 late .* `late` saves them"):
        timejoin.sql(query, a=a)
    timejoin.sql(query, a=a, late="late.csv")
    assert (tmp_path / "late.csv").read_text() == "side,reason,t\nA,late,1\n"


def test_an_event_time_can_be_declared_for_a_frame():
    query = "SELECT a.t, w FROM a JOIN b FOR SYSTEM_TIME AS OF a.t ON true"
    result = timejoin.sql(query, a={"t": [3]}, b={"t": [1, 2, 4], "w": [7, 8, 9]}, event_time={"b": "t"})
    assert result.to_pylist() == [{"t": 3, "w": 8}]
