"""The `knowgraft` command. Each subcommand parses, calls one public function, and renders."""

import signal
import sys

from knowgraft.cli.commands import app


def main() -> None:
    # Unwind when told to end, so that no scratch file stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="knowgraft")
