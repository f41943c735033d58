"""The `timejoin` command, which the wheel installs, and which `python -m timejoin` runs."""

import signal
import sys

from ._timejoin import command


def main() -> None:
    # The command handles Ctrl-C itself. Python's handler would be called too, and raise once it has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(command(["timejoin", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
