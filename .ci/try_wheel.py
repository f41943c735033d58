"""Runs the README's Python example and the command from the installed package, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JOIN = "window data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled --within 15m"

if __name__ == "__main__":
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    assert examples
    command = os.path.join(sysconfig.get_path("scripts"), "timejoin")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "data", Path(folder) / "data")
        subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=folder, check=True)
        rows = subprocess.check_output([command, *JOIN.split()], cwd=folder)
    assert rows.count(b"\n") == 691
