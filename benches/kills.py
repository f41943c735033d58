"""Kills an executor during a job's last stage, again and again, and compares each result with a local run."""

from __future__ import annotations

import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from subprocess import DEVNULL

from measure import Args, arguments
from workloads import folder_of

PARTITIONS = 16
PATIENCE = 120


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def with_a_kill(args: Args, join: list[str], victim: int, written: int) -> subprocess.CompletedProcess[str]:
    """The kill comes once so many partitions of the third stage, which is the join's, are on disk."""
    port = free_port()
    url = f"df://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryFile("w+") as rows:
        executors = [f"executor --scheduler={url} --port={free_port()} --work-dir={work}/{n}" for n in (0, 1)]
        servers = [
            subprocess.Popen([args.binary, *role.split(), "--threads=1"], stderr=DEVNULL, text=True)
            for role in (*executors, f"scheduler --port={port}")
        ]
        try:
            time.sleep(0.5)
            command = [*join, f"--cluster={url}", f"--threads={PARTITIONS}"]
            client = subprocess.Popen(command, stdout=rows, stderr=subprocess.PIPE, text=True)
            servers.append(client)
            deadline = time.monotonic() + PATIENCE
            while len(list(Path(work).glob("*/*/3/*"))) < written:
                if client.poll() is not None or time.monotonic() > deadline:
                    sys.exit("the last stage was never seen")
                time.sleep(0.001)
            servers[victim].kill()
            _, errors = client.communicate(timeout=PATIENCE)
        finally:
            for server in servers:
                server.kill()
                server.wait()
        rows.seek(0)
        return subprocess.CompletedProcess(command, client.returncode, rows.read(), errors)


if __name__ == "__main__":
    given = arguments(__doc__, [])
    folder = folder_of(given.folder, "shuffled", given.rows)
    flags = "--key=key --time=t --within=20ms --how=full --quiet".split()
    job = [str(given.binary), "window", f"{folder}/a.parquet", f"{folder}/b.parquet", *flags]
    right = sorted(subprocess.run(job, capture_output=True, text=True, check=True).stdout.splitlines())

    tally: Counter[str] = Counter()
    for run in range(given.runs):
        done = with_a_kill(given, job, victim=run % 2, written=2 + run % (PARTITIONS - 2))
        if done.returncode == 0:
            tally["right" if sorted(done.stdout.splitlines()) == right else "wrong"] += 1
        else:
            tally["told of the loss" if "an executor was lost" in done.stderr else done.stderr] += 1
    print(dict(tally))
    sys.exit(bool(set(tally) - {"right", "told of the loss"}))
