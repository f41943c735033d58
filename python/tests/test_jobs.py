import json
import signal
import socket
import subprocess
import sys
import time

import pyarrow as pa
import pytest
import timejoin

QUERY = "SELECT tA, tB FROM window_join(a, b, time => 't', within => 1, sorted => true)"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("t\n1\n10\n")
    (tmp_path / "b.csv").write_text("t\n2\n10\n")


def run(query=QUERY, **given):
    return timejoin.run(
        query, **{"output": "out.csv", "checkpoint": "state", "a": "a.csv", "b": "b.csv", **given}
    )


def test_a_job_pauses_goes_on_through_change_and_finishes(tmp_path):
    paused = run()
    assert (paused.pairs, paused.waiting, paused.is_finished) == (1, 2, False)
    (tmp_path / "a.csv").rename("a.csv.1")
    (tmp_path / "a.csv").write_text("t\n20.5\n")
    (tmp_path / "b.csv").write_text("t\n2\n10\n21\n")
    finished = run(finish=True)
    assert (finished.pairs, finished.a.rows, finished.waiting, finished.is_finished) == (3, 3, 0, True)
    assert run() == finished
    assert (tmp_path / "out.csv").read_text() == "tA,tB\n1,2\n10,10\n20.5,21\n"


def test_a_frame_is_a_table_that_stays_the_same(tmp_path):
    query = QUERY.replace("sorted", "a_sorted")
    run(query, b=pa.table({"t": [10, 2]}))
    with pytest.raises(Exception, match="is not what the checkpoint has read"):
        run(query, b=pa.table({"t": [10, 3]}))
    assert run(query, b=pa.table({"t": [10, 2]}), finish=True).pairs == 2


def test_a_query_that_is_no_job_is_refused_with_its_step():
    with pytest.raises(ValueError, match="ORDER BY cannot be resumed"):
        run(QUERY + " ORDER BY tB")


def test_rows_that_are_gone_need_accept_gap(tmp_path):
    run()
    (tmp_path / "a.csv").write_text("t\n30\n")
    with pytest.raises(Exception, match="accept_gap"):
        run()
    with pytest.warns(timejoin.TimejoinWarning, match="a.csv"):
        assert run(accept_gap=True, finish=True).a.rows == 3


def test_a_stray_row_makes_no_other_late(tmp_path):
    (tmp_path / "a.csv").write_text("t\n1\n9000\n10\n")
    with pytest.warns(timejoin.TimejoinWarning, match="stray"):
        summary = run(QUERY.replace("sorted => true", "lateness => 1, max_jump => 100"), finish=True)
    assert (summary.pairs, summary.a.late) == (2, 0)


def test_ctrl_c_saves(tmp_path):
    script = (
        f"import timejoin; timejoin.run({QUERY!r}, output='out.csv', checkpoint='state', "
        "follow=True, checkpoint_every=3600, a='a.csv', b='b.csv')"
    )
    output = tmp_path / "out.csv"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as job:
        deadline = time.monotonic() + 60
        while not (output.exists() and "1,2" in output.read_text()) and time.monotonic() < deadline:
            time.sleep(0.02)
        job.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in job.communicate(timeout=60)[1]
    assert json.loads((tmp_path / "state/checkpoint.json").read_text())["checkpoint"]["pairs"] == 1
    assert run(finish=True).pairs == 2
    assert output.read_text() == "tA,tB\n1,2\n10,10\n"


def test_a_job_serves_its_metrics_only_while_it_runs():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(ValueError, match="cannot serve the metrics"):
            run(metrics=address)
    assert run(metrics=address).pairs == 1
    assert run(metrics=address, finish=True).pairs == 2


def test_a_change_log_brings_its_time_and_its_deletes(tmp_path):
    def change(op, second, **row):
        event = {"before" if op == "d" else "after": row, "op": op, "source": {"ts_ms": 1000 * second}}
        return json.dumps(event) + "\n"

    (tmp_path / "log.jsonl").write_text(change("c", 1, id=1, tier="gold") + change("d", 3, id=1))
    orders = pa.table({"id": [1, 1], "t": pa.array([2, 4], pa.timestamp("s", "UTC"))})
    options = {"key": "id", "a_time": "t", "how": "left"}
    joined = timejoin.temporal_join(orders, "log.jsonl", b_cdc="debezium", **options)
    assert joined["tier"].to_pylist() == ["gold", None] and joined["cdc_deleted"].to_pylist() == [False, None]

    log = timejoin.File("log.jsonl", cdc="debezium")
    assert timejoin.temporal_join(orders, log, b_time="cdc_time", **options).equals(joined)
    query = "SELECT tier FROM temporal_join(a, b, key => 'id', a_time => 't')"
    assert run(query, a=orders, b=log, output="out.avro", checkpoint=None).pairs == 1
    assert timejoin.sql("FROM out", out="out.avro").to_pylist() == [{"tier": "gold"}]
