"""How soon a job gets to its new rows: in a folder of many old files, and in a log that it follows."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import Args, arguments, measure

OLD_FILES = 10_000
LINES = 50
IDLE_SECONDS = 10


def job(args: Args, folder: Path, *flags: str) -> list[str]:
    """Pairs each row of the logs with itself."""
    logs, state, output = (str(folder / name) for name in ("logs", "state", "out.csv"))
    join = ["window", logs, logs, "--time", "t", "--within", "0", "--sorted", "--quiet"]
    return [str(args.binary), *join, "--checkpoint", state, "-o", output, *flags]


def add_file(folder: Path, number: int) -> Path:
    path = folder / "logs" / f"{number}.csv"
    path.parent.mkdir(exist_ok=True)
    path.write_text("t,v\n" + "".join(f"{number * 100 + row},x\n" for row in range(100)))
    return path


def after_first_run(args: Args, folder: Path, files: int) -> float:
    for number in range(files):
        add_file(folder, number)
    time.sleep(0.1)
    return measure(job(args, folder)).seconds


def resume(args: Args, folder: Path) -> None:
    first = after_first_run(args, folder, OLD_FILES)
    seconds = []
    for run in range(args.runs):
        add_file(folder, OLD_FILES + run)
        seconds.append(measure(job(args, folder)).seconds)
    add_file(folder, OLD_FILES + args.runs)
    trace = folder / "trace"
    measure(["strace", "-f", "-e", "trace=open,openat", "-o", trace, *job(args, folder)])
    paths = {line.split('"')[1] for line in trace.read_text().splitlines() if '"' in line}
    opened = sum(Path(path).parent == folder / "logs" for path in paths)
    print(
        f"{OLD_FILES:,} old files: the first run {first:.2f} s; "
        f"a run with one new file {statistics.median(seconds):.2f} s, opening {opened} files"
    )


def processor_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def delay(log: Path, output: Path, tick: int) -> float:
    """From appending a line, and the next one that makes it final, until its pair is in the output."""
    with output.open() as pairs:
        pairs.seek(0, os.SEEK_END)
        start, text = time.perf_counter(), ""
        with log.open("a") as lines:
            lines.write(f"{tick},x\n{tick + 1},x\n")
        while f"{tick},x,{tick},x" not in text:
            if time.perf_counter() - start > 30:
                raise SystemExit(f"the pair at {tick} has not come")
            time.sleep(0.001)
            text += pairs.read()
    return time.perf_counter() - start


def follow(args: Args, folder: Path) -> None:
    for files in (1, OLD_FILES):
        own = folder / str(files)
        own.mkdir()
        after_first_run(args, own, files)
        log, delays = own / "logs" / f"{files - 1}.csv", []
        running = subprocess.Popen(job(args, own, "--follow"))
        try:
            time.sleep(2)
            for line in range(LINES):
                delays.append(delay(log, own / "out.csv", files * 100 + 2 * line))
                time.sleep(0.137)
            before = processor_seconds(running.pid)
            time.sleep(IDLE_SECONDS)
            share = (processor_seconds(running.pid) - before) / IDLE_SECONDS
        finally:
            running.terminate()
            running.wait()
        print(
            f"following {files:,} files: from a line to its pair {statistics.median(delays):.2f} s, "
            f"at most {max(delays):.2f} s; while idle {share:.1%} of a core"
        )


def main() -> None:
    parts = {"resume": resume, "follow": follow}
    args = arguments(__doc__, list(parts))
    if "resume" in args.only and not shutil.which("strace"):
        raise SystemExit("counting the files that are opened needs strace")
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            parts[name](args, Path(folder).resolve())


if __name__ == "__main__":
    main()
