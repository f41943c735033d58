"""timejoin beside QuestDB, which must load the files before it can join them. It needs a JDK and Maven."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

from compare import call
from measure import HORIZONS, TOTALS, Args, Measured, arguments, measure, median, sql
from workloads import folder_of

ADDRESS = "127.0.0.1:19000"
AS_OF = "count(*), sum(a_val), sum(b_val) FROM a ASOF JOIN b ON (key) WHERE b_val IS NOT NULL"
# QuestDB's horizon join keeps a row that finds no version, so these totals leave A's values out.
OF_B = "SELECT count(b_val), sum(b_val) FROM "
OFFSETS = ", ".join(f"{seconds}s" for seconds in HORIZONS)
# Each job has the forms that QuestDB's documentation offers for it, and the fastest counts.
FORMS = {
    "temporal-ticks": {
        hint: f"SELECT /*+ {hint}(a b) */ {AS_OF}" for hint in ("asof_dense", "asof_memoized")
    },
    "temporal-horizons": {"HORIZON JOIN": f"{OF_B} a HORIZON JOIN b ON (key) LIST ({OFFSETS}) AS h"},
    "aggregate-ticks": {
        "WINDOW JOIN": f"""{TOTALS} (
        SELECT a_val, total + most - least AS b_val FROM (
            SELECT a.a_val, sum(b.b_val) AS total, max(b.b_val) AS most, min(b.b_val) AS least
            FROM a WINDOW JOIN b ON (a.key = b.key)
            RANGE BETWEEN 1 second PRECEDING AND 1 second FOLLOWING EXCLUDE PREVAILING))"""
    },
}


def ask(query: str) -> Measured:
    url = f"http://{ADDRESS}/exec?{urllib.parse.urlencode({'query': query})}"
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        rows = json.load(answer).get("dataset", [[]])
    return Measured(time.perf_counter() - start, 0, ",".join(map(str, rows[0])))


def start_server(scratch: str, files: Path) -> subprocess.Popen[bytes]:
    pom = Path(__file__).with_name("questdb") / "pom.xml"
    measure(["mvn", "-q", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={scratch}/jars"])
    settings = {f"QDB_{part}_ENABLED": "false" for part in ("TELEMETRY", "PG", "LINE_TCP", "HTTP_MIN")}
    settings |= {"QDB_HTTP_NET_BIND_TO": ADDRESS, "QDB_CAIRO_SQL_COPY_ROOT": str(files.resolve())}
    command = [
        "java",
        "-XX:+UseParallelGC",
        "-cp",
        f"{scratch}/jars/*",
        "io.questdb.ServerMain",
        "-d",
        scratch,
    ]
    return subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL)


def wait_for(server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        try:
            ask("SELECT 1")
            return
        except OSError:
            time.sleep(0.5)
    raise SystemExit("QuestDB has not started")


def compare(args: Args, files: Path) -> None:
    load = (
        "CREATE TABLE {0} AS (SELECT key::symbol AS key, t, {0}_val FROM read_parquet('{0}.parquet')) "
        "TIMESTAMP(t) PARTITION BY DAY BYPASS WAL"
    )
    print(f"QuestDB loads both files in {sum(ask(load.format(name)).seconds for name in 'ab'):.2f} s")
    for job in args.only:
        command = sql(args.binary, files, (OF_B if job.endswith("horizons") else TOTALS) + call(job))
        rounds = [(measure(command), *map(ask, FORMS[job].values())) for _ in range(args.runs)]
        ours, *theirs = (median(runs) for runs in zip(*rounds, strict=True))
        for form, run in zip(FORMS[job], theirs, strict=True):
            if run.output != ours.output:
                raise SystemExit(f"{job}: {form} has the totals {run.output}, timejoin {ours.output}")
            print(f"{job}: timejoin {ours.seconds:.2f} s, QuestDB's {form} {run.seconds:.2f} s", flush=True)


if __name__ == "__main__":
    given = arguments(__doc__, list(FORMS))
    ticks = folder_of(given.folder, "ticks", given.rows)
    with tempfile.TemporaryDirectory() as folder, start_server(folder, ticks) as questdb:
        try:
            wait_for(questdb)
            compare(given, ticks)
        finally:
            questdb.kill()
