import queue
import signal
import subprocess
import sys

import pyarrow as pa
import pytest
import timejoin

SCHEMA = pa.schema({"t": pa.int64()})


def reader(batches):
    return pa.RecordBatchReader.from_batches(SCHEMA, (pa.record_batch([times], SCHEMA) for times in batches))


def test_a_pair_leaves_while_the_inputs_are_open():
    a, b = queue.Queue(), queue.Queue()
    inputs = reader(iter(a.get, None)), reader(iter(b.get, None))
    with timejoin.stream_join("window", *inputs, time="t", within=5, sorted=True) as stream:
        a.put([10, 50])
        b.put([12, 60])
        assert next(stream).to_pylist() == [{"tA": 10, "tB": 12}]
        a.put(None)
        b.put(None)
        assert len(pa.table(stream)) == 0
        assert (stream.counts.pairs, stream.counts.a.unmatched, stream.counts.b.rows) == (1, 1, 2)


def test_late_rows_reach_the_callable():
    late = []
    options = {"time": "t", "within": 0, "lateness": 1, "on_late": lambda *args: late.append(args)}
    stream = timejoin.stream_join("window", reader([[5, 1], [9]]), reader([[1, 9]]), **options)
    assert stream.read_all().to_pydict() == {"tA": [9], "tB": [9]}
    assert stream.counts.a.late == 1
    timejoin.window_join(pa.table({"t": [5, 2]}), pa.table({"t": [1]}), **options)
    assert [(side, reason, rows.to_pydict()) for side, reason, rows in late] == [
        ("A", "late", {"t": [1]}),
        ("A", "late", {"t": [2]}),
    ]


def test_exceptions_in_callables_and_readers_come_through():
    def failing():
        yield [1]
        raise KeyError("the source broke")

    with pytest.raises(KeyError, match="the source broke"):
        timejoin.stream_join("window", reader(failing()), reader([[1]]), time="t", within=0).read_all()
    with pytest.raises(ValueError, match="the source broke"):
        timejoin.window_join(reader(failing()), reader([[1]]), time="t", within=0)
    with pytest.raises(ZeroDivisionError):
        timejoin.window_join(
            reader([[5, 1]]), reader([]), time="t", within=0, lateness=0, on_late=lambda *_: 1 / 0
        )
    with pytest.raises(ValueError, match="unknown option `witin`"):
        timejoin.stream_join("window", reader([]), reader([]), time="t", witin=0)


def test_an_input_larger_than_the_limit_is_sorted_on_disk():
    def backwards():
        return reader(range(start + 9_999, start - 1, -1) for start in range(290_000, -1, -10_000))

    stream = timejoin.stream_join("window", backwards(), backwards(), time="t", within=0, memory_limit=2**22)
    assert stream.read_all()["tA"].to_pylist() == list(range(300_000))


ENDLESS = """
import pyarrow as pa, threading, timejoin
rows = pa.table({"t": [0] * 300_000})
# This line is printed only if the join lets another thread have the interpreter.
threading.Timer(0.5, lambda: print("joining", flush=True)).start()
try:
    timejoin.sql("SELECT count(*) FROM interval_join(a, a, time => 't', within => 1)", a=rows)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_the_lock_is_released_and_ctrl_c_interrupts():
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + ENDLESS
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "joining\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[0] == "interrupted\n"
        assert child.returncode == 0
