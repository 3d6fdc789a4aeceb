"""Wall time, CPU time and peak memory, printed as rows of a Markdown table."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

BIN = Path(sys.executable).parent
HEADER = "| Case | Interface | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|"


def command(case, *arguments, program="signloom", interface="command line", repeats=1):
    """Run a program from a cold start. The memory is that of its largest process."""
    runs = sorted(_run([BIN / program, *map(str, arguments)]) for _ in range(repeats))
    seconds, cpu_seconds, megabytes = runs[len(runs) // 2]
    row = f"| {case} | {interface} | {seconds:.2f} | {cpu_seconds:.2f} | {megabytes:.0f} |"
    print(row, flush=True)
    return seconds


def _run(arguments):
    with tempfile.TemporaryFile() as said:
        started = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        if status:
            said.seek(0)
            sys.exit(f"{arguments} failed:\n{said.read().decode()}")
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def call(case, function, interface="Python", repeats=3):
    """The median time of a call that has been made once before."""
    times = []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    seconds = median(times[1:])
    print(f"| {case} | {interface} | {seconds:.3f} | | |", flush=True)
    return seconds
