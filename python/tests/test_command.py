"""The `timejoin` command that the wheel installs."""

import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
import timejoin

COMMAND = Path(sysconfig.get_path("scripts")) / "timejoin"
JOIN = ["window", "data/flights/jfk.csv", "data/flights/lga.csv", "--key=dest", "--time=scheduled"]


def run(*words, **given):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, **given)


def test_it_joins_and_gives_each_exit_status():
    ran = run(*JOIN, "--within=15m", "--memory-limit=64M")
    assert (ran.returncode, ran.stdout.count("\n"), ran.stderr.split("\n")[0]) == (0, 691, "690 pairs")
    assert run("--version").stdout == f"timejoin {timejoin.__version__}\n"
    assert [run(*words).returncode for words in (JOIN, ["nope"], ["inspect", "none.csv"])] == [2, 2, 1]
    assert run("sql", "FROM '-'", input="n\n1\n").stdout == "n\n1\n"


def test_it_loads_no_frame_library():
    imports = run("--version", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "timejoin" in imports and not any(
        name in imports for name in ("pyarrow", "pandas", "polars", "numpy")
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_live_run_in_good_order(stop):
    words = [COMMAND, "window", "-", "-", "--time=t", "--within=0", "--sorted"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(words, text=True, **pipes) as live:
        live.stdin.write("t\n1\n2\n")
        live.stdin.flush()
        assert [live.stdout.readline(), live.stdout.readline()] == ["tA,tB\n", "1,1\n"]
        live.send_signal(stop)
        assert live.wait(60) == 0
        said = live.stderr.read()
    assert "pair" in said and "Traceback" not in said


def test_a_closed_pipe_is_no_error():
    ran = subprocess.run(
        ["bash", "-o", "pipefail", "-c", '"$@" | head -n 1', "-", COMMAND, *JOIN, "--within=30d"],
        capture_output=True,
    )
    assert ran.returncode == 0 and b"Traceback" not in ran.stderr
