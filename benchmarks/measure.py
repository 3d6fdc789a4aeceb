"""Wall time, CPU time and peak memory, printed as rows of a Markdown table."""

import resource
import subprocess
import sys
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
    """Through a small process, since a child's peak memory starts at its parent's."""
    launcher = subprocess.run(
        [sys.executable, __file__, *arguments], capture_output=True, text=True
    )
    if launcher.returncode:
        sys.exit(f"{arguments} failed:\n{launcher.stderr}")
    return [float(figure) for figure in launcher.stdout.split()]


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


if __name__ == "__main__":
    started = time.perf_counter()
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
    seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    unit = 1e6 if sys.platform == "darwin" else 1e3
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)
