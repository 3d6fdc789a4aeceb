"""`train` on two cores: idle, and while another program keeps one of them busy.

Linux only. Nothing else may run meanwhile.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from statistics import fmean

import table
from measure import SIGNLOOM, command

STEPS = 200


def run(inputs):
    if not hasattr(os, "sched_setaffinity") or len(allowed := os.sched_getaffinity(0)) < 2:
        return
    line = *SIGNLOOM, "train", inputs.corpus(), "-o", inputs.folder / "busy", "--overwrite"
    line += f"--set=steps={STEPS}", "--set=batch_size=32", "--set=checks=1"
    cores = sorted(allowed)[:2]
    os.sched_setaffinity(0, cores)  # Children inherit it.
    try:
        before = command(*line)
        with _kept_busy(cores[1]):
            busy = command(*line)
        after = command(*line)
    finally:
        os.sched_setaffinity(0, allowed)
    for case, cost in {"idle": before, "one busy": busy, "idle again": after}.items():
        table.row(f"`train` on two cores, {case}", f"{STEPS} steps", "command line", cost)
    ratio = busy.seconds / fmean((before.seconds, after.seconds))
    table.goal("Training with one of two cores busy, over idle", f"{ratio:.2f}×", "at most 2.2×")


@contextmanager
def _kept_busy(core):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            os.sched_setaffinity(other.pid, [core])
            yield
        finally:
            other.kill()
