"""Messages a second from topic to topic, in JSON and in Avro, beside a consumer that only reads.

It needs a binary with the feature kafka, and what `.ci/kafka/broker` needs. The broker shares the machine.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from measure import Args, Measured, arguments, measure, median, sql
from workloads import folder_of

BROKER = Path(__file__).parent.parent / ".ci/kafka/broker"
AT = "kafka://127.0.0.1:19092"


def compare(args: Args, broker: Sequence[object], registry: str, partitions: int) -> None:
    rows = args.rows // 5
    folder = folder_of(args.folder, "ticks", rows)
    topics = {form: [f"{name}-{form}{partitions}" for name in "abc"] for form in ("jsonl", "avro")}
    flags = {"jsonl": [], "avro": ["--kafka-registry", registry]}
    for form, names in topics.items():
        for topic in names:
            measure(
                [*broker, "tool", "TopicCommand", "--create", "--topic", topic, "--partitions", partitions]
            )
        # Without a key, runs of rows go to partitions at random, and each stays in time order.
        for table, topic in zip("ab", names, strict=False):
            to = ["--threads=1", "--format", form, *flags[form], "-o", f"{AT}/{topic}"]
            measure(sql(args.binary, folder, f"SELECT * FROM {table}", *to))

    def only_read() -> Measured:
        """Its own figure for the fetching leaves out Java's start and the joining of its group."""
        reader = [*broker, "tool", "ConsumerPerformance", "--messages", rows, "--topic"]
        runs = [measure([*reader, topic]) for topic in topics["jsonl"][:2]]
        return runs[0]._replace(seconds=sum(float(run.output.split(",")[7]) for run in runs) / 1000)

    def join(binary: Path, form: str, target: str) -> Measured:
        a, b, out = (f"{AT}/{topic}" for topic in topics[form])
        command = [binary, "window", a, b, "--kafka-stop-at-end", "--sorted", *flags[form]]
        command += ["--key=key", "--time=t", "--within=1s"]
        with tempfile.TemporaryDirectory() as state:
            to = {
                "a file": ["--force", "--format=jsonl", "-o", "/dev/null"],
                "a topic": ["--format", form, "-o", out],
                "a topic, exactly once": ["--format", form, "-o", out, "--checkpoint", state, "--finish"],
            }
            return measure([*command, *to[target]])

    jobs: dict[str, Callable[[], Measured]] = {"Kafka's ConsumerPerformance": only_read}
    for target in ("a file", "a topic", "a topic, exactly once"):
        if args.before:
            jobs[f"JSON to {target}, before"] = partial(join, args.before, "jsonl", target)
        jobs[f"JSON to {target}"] = partial(join, args.binary, "jsonl", target)
        jobs[f"Avro to {target}"] = partial(join, args.binary, "avro", target)
    rounds = [[job() for job in jobs.values()] for _ in range(args.runs)]
    for name, runs in zip(jobs, zip(*rounds, strict=True), strict=True):
        run = median(runs)
        speed = f"{2 * rows / run.seconds:,.0f} read a second"
        print(f"{partitions} partitions, {name}: {speed}, {run.mib} MiB", flush=True)


if __name__ == "__main__":
    given = arguments(__doc__, ["4", "200"])
    serve = [sys.executable, str(BROKER.with_name("registry.py")), "0"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            url = next(iter(server.stdout or [])).strip()
            subprocess.run([BROKER, scratch, "create"], check=True)
            for chosen in given.only:
                compare(given, [BROKER, scratch], url, int(chosen))
        finally:
            server.kill()
            subprocess.run([BROKER, scratch, "stop"], check=True)
