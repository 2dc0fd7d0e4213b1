"""Run a program to its end and measure its peak memory."""

import os
import subprocess
import sys


def peak_bytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run(command, threads):
    """Give the program's output and its peak resident memory in bytes."""
    limits = dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)
    )
    command = list(map(str, command))
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | limits
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command, output)
    return output, peak_bytes(usage)
