"""Run a program to its end and measure its peak memory."""

import os
import signal
import subprocess
import sys
from threading import Timer

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def peak_bytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run(command, threads, limit=86_400):
    """Give the program's output, or None if it ran for `limit` seconds, and its peak bytes.

    With `threads` of None, no thread variable is set.
    """
    env = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
    env |= dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
    command = list(map(str, command))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as child:
        alarm = Timer(limit, os.kill, (child.pid, signal.SIGALRM))
        alarm.daemon = True
        alarm.start()
        output = child.stdout.read()
        alarm.cancel()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, -signal.SIGALRM):
        raise subprocess.CalledProcessError(child.returncode, command, output)
    return None if child.returncode else output, peak_bytes(usage)
