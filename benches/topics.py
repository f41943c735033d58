"""Messages a second from topic to topic, beside a consumer that only reads.

It needs a binary with the feature kafka, and what `.ci/kafka/broker` needs. The broker shares the machine.
"""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from measure import Args, Measured, arguments, measure, median, sql
from workloads import folder_of

BROKER = Path(__file__).parent.parent / ".ci/kafka/broker"
AT = "kafka://127.0.0.1:19092"


def compare(args: Args, broker: Sequence[object], partitions: int) -> None:
    rows = args.rows // 5
    folder, (a, b, out) = folder_of(args.folder, "ticks", rows), (f"{name}{partitions}" for name in "abc")
    for topic in (a, b, out):
        measure([*broker, "tool", "TopicCommand", "--create", "--topic", topic, "--partitions", partitions])
    # Without a key, the rows are dealt out to the partitions, and each stays in time order.
    for table, topic in (("a", a), ("b", b)):
        measure(sql(args.binary, folder, f"SELECT * FROM {table}", "--threads=1", "-o", f"{AT}/{topic}"))

    join = [args.binary, "window", f"{AT}/{a}", f"{AT}/{b}", "--kafka-stop-at-end", "--sorted"]
    join += ["--key=key", "--time=t", "--within=1s"]
    reader = [*broker, "tool", "ConsumerPerformance", "--messages", rows, "--topic"]

    def only_read() -> Measured:
        """Its own figure for the fetching leaves out Java's start and the joining of its group."""
        runs = [measure([*reader, topic]) for topic in (a, b)]
        return runs[0]._replace(seconds=sum(float(run.output.split(",")[7]) for run in runs) / 1000)

    jobs: dict[str, Callable[[], Measured]] = {
        "Kafka's ConsumerPerformance": only_read,
        "topics to a file": lambda: measure([*join, "--force", "--format=jsonl", "-o", "/dev/null"]),
        "topics to a topic": lambda: measure([*join, "-o", f"{AT}/{out}"]),
    }
    rounds = [[job() for job in jobs.values()] for _ in range(args.runs)]
    for name, runs in zip(jobs, zip(*rounds, strict=True), strict=True):
        run = median(runs)
        print(f"{partitions} partitions, {name}: {2 * rows / run.seconds:,.0f} read a second, {run.mib} MiB")


if __name__ == "__main__":
    given = arguments(__doc__, ["4", "200"])
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([BROKER, scratch, "create"], check=True)
        try:
            for chosen in given.only:
                compare(given, [BROKER, scratch], int(chosen))
        finally:
            subprocess.run([BROKER, scratch, "stop"], check=True)
