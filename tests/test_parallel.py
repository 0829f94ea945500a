"""Workers do not outlive the process that started them."""

import subprocess
import sys

SCRIPT = """
import os, time
from survlib.parallel import in_parallel

def work(parent):
    print("started", flush=True)
    os.kill(parent, 9)
    time.sleep(600)

in_parallel(time.sleep, [(1,)] * 6, n_jobs=2)  # so that both workers have started
in_parallel(work, [(os.getpid(),)], n_jobs=2)
"""


def test_workers_end_when_their_parent_is_killed():
    # The workers share the pipe, so it closes only once they have all gone.
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=200
    )
    assert (run.returncode, run.stdout) == (-9, "started\n")
