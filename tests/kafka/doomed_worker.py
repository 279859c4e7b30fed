"""The `streamlearn` command, which after SIGUSR1 kills itself in the midst of a checkpoint.

The first argument is how many files it may still open for writing, rename or delete.
"""

import os
import signal
import sys

from streamlearn.cli import main

steps_left, *arguments = sys.argv[1:]
steps_left, state = int(steps_left), arguments[arguments.index("--state") + 1]


def count_down(event, details):
    global steps_left
    writes = event in ("os.rename", "os.remove") or (event == "open" and details[1] == "x")
    if writes and str(details[0]).startswith(state):
        steps_left -= 1
        if steps_left < 0:
            os.kill(os.getpid(), signal.SIGKILL)


signal.signal(signal.SIGUSR1, lambda *_: sys.addaudithook(count_down))
sys.exit(main(arguments))
