"""The joining task's share of all processor time, which limits what more cores can gain. It needs `perf`."""

from __future__ import annotations

import subprocess
import tempfile
from collections import Counter
from statistics import median

from compare import call
from measure import TOTALS, arguments, sql
from workloads import folder_of


def share(command: list[object]) -> float:
    """The command gives that task a thread of its own, which is the one that runs the rule."""
    with tempfile.NamedTemporaryFile() as profile:
        record = ["perf", "record", "--quiet", "--freq", "5000", "--output", profile.name]
        subprocess.run([*record, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
        script = ["perf", "script", "--input", profile.name, "--fields", "tid,ip,sym"]
        samples = subprocess.run(script, check=True, capture_output=True, text=True).stdout.splitlines()
    threads = Counter(sample.split()[0] for sample in samples)
    [(joining, _)] = Counter(sample.split()[0] for sample in samples if "::joiner::" in sample).most_common(1)
    return threads[joining] / len(samples)


def main() -> None:
    args = arguments(__doc__, ["window-ticks", "temporal-ticks"])
    for name in args.only:
        command = sql(args.binary, folder_of(args.folder, "ticks", args.rows), TOTALS + call(name))
        print(f"{name}: {median(share(command) for _ in range(args.runs)):.1%}")


if __name__ == "__main__":
    main()
