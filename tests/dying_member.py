"""The command, with a checkpoint at every step, and a second process that is killed half way."""

import os
import signal

from knowgraft.cli import main
from knowgraft.engine import training

step = training._Run.step


def fatal_step(run, *arguments):
    if os.environ["RANK"] == "1" and run.log.step == 20:
        os.kill(os.getpid(), signal.SIGKILL)
    step(run, *arguments)


training.CHECKPOINT_SECONDS, training._Run.step = 0, fatal_step
main()
