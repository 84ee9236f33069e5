"""Run one public function: progress and notices to stderr, the result to stdout, bad input to exit status 2."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

import typer

import knowgraft
from knowgraft.cli.options import Output
from knowgraft.errors import KnowgraftError
from knowgraft.output import check_output
from knowgraft.progress import Progress
from knowgraft.result import Result, printable

if TYPE_CHECKING:
    from rich.console import Console

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
LOG_EVERY_SECONDS = 30


def run(job: Callable[[Progress], Result], output: Output) -> None:
    from rich.console import Console

    try:
        if output.report:
            if output.report.suffix.lower() not in (".html", ".htm"):
                raise KnowgraftError(f"--report writes a web page, so {output.report} should end in .html.")
            check_output(output.report, output.overwrite)
        with redirect_stdout(sys.stderr), _progress(Console(stderr=True)) as progress:
            result = job(progress)
        if output.json:
            print(result.to_json())
        else:
            result.print_to(Console(highlight=False, width=None if sys.stdout.isatty() else 160))
        for notice in result.notices:
            _say(notice)
        if output.report:
            knowgraft.write_report(result, output.report, overwrite=output.overwrite)
            _say(f"Wrote {output.report}.")
    except BrokenPipeError:
        raise
    except (KnowgraftError, OSError) as error:
        _say(f"Error: {error}")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        _say("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    if getattr(result, "interrupted", False):
        raise typer.Exit(INTERRUPTED)
    if getattr(result, "failed", False):
        raise typer.Exit(FAILED)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def _progress(console: "Console") -> Iterator[Progress]:
    """Bars with the time left in a terminal; in a log, a line now and then."""
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    running: dict[str, TaskID] = {}
    last_logged = time.monotonic()
    with Bars(console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=120) as bars:

        def report(job: str, done: float, total: float) -> None:
            nonlocal last_logged
            if job not in running:
                running[job] = bars.add_task(job, total=total)
            bars.update(running[job], completed=done, total=total)
            if done >= total:
                bars.remove_task(running.pop(job))
            elif not console.is_terminal and time.monotonic() - last_logged > LOG_EVERY_SECONDS:
                left = next(task.time_remaining for task in bars.tasks if task.id == running[job])
                _say(f"{job}: {done / total:.0%}" + (f", about {left:.0f} s left" if left else ""))
                last_logged = time.monotonic()

        yield report
