"""The `knowgraft` command. Each subcommand parses, calls one public function, and renders."""

import io
import signal
import sys

from knowgraft.cli import commands, curating, facts, injecting, memory, reasoning, transfer
from knowgraft.cli.groups import app

__all__ = ["app", "commands", "curating", "facts", "injecting", "main", "memory", "reasoning", "transfer"]


def main() -> None:
    # Unwind when told to end, so that no scratch file stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow locale cannot show every name
    app(prog_name="knowgraft")
