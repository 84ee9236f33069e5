"""Run one public function: progress and notices to stderr, the result to stdout, bad input to exit status 2."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

import typer

import knowgraft
from knowgraft.cli.messages import with_flags
from knowgraft.errors import KnowgraftError, check_range
from knowgraft.output import also_replacing, check_apart, check_output, resolved
from knowgraft.parameters import Flag, Parameter
from knowgraft.progress import Progress, no_progress
from knowgraft.result import Result, printable
from knowgraft.runtime import distributed

if TYPE_CHECKING:
    from rich.console import Console

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
LOG_EVERY_SECONDS = 30


@dataclass(frozen=True)
class OutputOptions:
    """What a command does with its result.

    Args:
        json: Print one JSON document, and nothing else, on stdout.
        report: Also write a page that opens offline.
        overwrite: Replace outputs that exist.
        fail_under: Exit with status 1 if a model's main score is below this.
    """

    panel: ClassVar[str] = "Output"
    json: bool = False
    report: Annotated[os.PathLike[str] | None, Flag(metavar="FILE.html")] = None
    overwrite: bool = False
    fail_under: float | None = None


def run(
    job: Callable[[Progress], Result],
    output: OutputOptions,
    given: Sequence[object],
    parameters: Mapping[str, Parameter],
    shared_on: str | None,
) -> None:
    """Run the job, show its result, and exit as that asks.

    Args:
        job: The call to a public function.
        output: How to show its result.
        given: The values of the other arguments, which the report must not replace.
        parameters: The command's, by which messages name them as flags.
        shared_on: For a job that a launcher's processes share, the device. Any other runs in the first alone.
    """
    rank = distributed.launched()[0]
    if rank and shared_on is None:
        return
    try:
        check_range("--fail-under", output.fail_under, -100, 100)
        if output.report:
            _check_report(Path(output.report), output.overwrite, given)
        result = _result_of(job, output, shared_on, is_quiet=rank > 0)
        if rank:
            return
        result.notices[:] = [with_flags(notice, parameters) for notice in result.notices]
        _show(result, output)
    except BrokenPipeError:
        raise
    except (KnowgraftError, OSError) as error:
        where = f" in process {rank}" if rank else ""
        # A message is one line, but for the choices of options that it may list.
        for line in re.split(r"\n(?=  --)", f"Error{where}: {with_flags(str(error), parameters)}"):
            _say(line)
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        _say("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    if result.was_interrupted():
        raise typer.Exit(INTERRUPTED)
    if _falls_short(result, output.fail_under) or result.has_failed():
        raise typer.Exit(FAILED)


def _result_of(
    job: Callable[[Progress], Result], output: OutputOptions, shared_on: str | None, is_quiet: bool
) -> Result:
    from rich.console import Console

    with ExitStack() as stack:
        if output.report:
            stack.enter_context(also_replacing(output.report))
        if shared_on is not None:
            stack.enter_context(distributed.joined(shared_on))
        stack.enter_context(redirect_stdout(sys.stderr))
        return job(no_progress if is_quiet else stack.enter_context(_progress(Console(stderr=True))))


def _show(result: Result, output: OutputOptions) -> None:
    from rich.console import Console

    if output.json:
        print(result.to_json())
    else:
        result.print_to(Console(highlight=False, width=None if sys.stdout.isatty() else 160))
    for notice in result.notices:
        _say(notice)
    if output.report:
        knowgraft.write_report(result, output.report, overwrite=output.overwrite)
        _say(f"Wrote {output.report}.")


def _falls_short(result: Result, least: float | None) -> bool:
    if least is None:
        return False
    shortfalls = [(model, name, score) for model, name, score in result.headlines() if not score >= least]
    for model, name, score in shortfalls:
        _say(f"{model} has {name} {score:.2f}, under {least:g}.")
    return bool(shortfalls)


def _check_report(report: Path, overwrite: bool, values: Sequence[object]) -> None:
    """Any other argument may be a path, of an input or of an output that does not exist yet."""
    target = resolved(report)
    for path in (report, target):
        if path.suffix.lower() not in (".html", ".htm"):
            raise KnowgraftError(f"--report writes a web page, so {path} should end in .html. Choose another path.")
    arguments = chain.from_iterable(value if isinstance(value, list | tuple) else [value] for value in values)
    paths = [os.fspath(argument) for argument in arguments if isinstance(argument, str | os.PathLike)]
    check_apart(report, paths)
    for given in paths:
        if resolved(given).is_relative_to(target):
            raise KnowgraftError(f"--report {report} would take the place of {given}. Choose another path.")
    check_output(report, overwrite)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def _progress(console: Console) -> Iterator[Progress]:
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
