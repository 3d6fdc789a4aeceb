"""Run a program, then print its seconds, its CPU seconds and its largest process's megabytes.

This is a small process of its own, since a child's peak memory starts at its parent's.
"""

import resource
import subprocess
import sys
import time

started = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
unit = 1e6 if sys.platform == "darwin" else 1e3
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)
sys.exit(status)
