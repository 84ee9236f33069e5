"""Long jobs report to a callback that the caller passes in."""

from collections.abc import Callable

# Called with the job's name, the work done and the total.
Progress = Callable[[str, float, float], None]


def no_progress(job: str, done: float, total: float) -> None:
    """The default: report nothing."""
