"""The wall time, CPU time and peak memory of a command or a Python call."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil
import table

import signloom

BIN = Path(sys.executable).parent
SIGNLOOM = "python", "-m", "signloom"
_FLAGS = {"source": "from", "seeds": "seed", "folds": "fold", "overrides": "set"}
"""Where the command line's name for an option is not Python's."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float | None = None


def verb(case, size, name, *inputs, **options):
    """A row for the command and one for the function. Returns the command's cost."""
    arguments = name.removesuffix("_corpus"), *chain(*map(_listed, inputs)), *_flags(options)
    # `translate` exits with 1 if a clip gets no sentence. A real failure stops the Python call too.
    statuses = (0, 1) if name == "translate" else (0,)
    interfaces = {
        "command line": partial(command, *SIGNLOOM, *arguments, statuses=statuses),
        "Python": partial(python, partial(partial, getattr(signloom, name), *inputs, **options)),
    }
    costs = []
    for interface, measure in interfaces.items():
        _remove_results(options.get("output") or options.get("subtitles"))
        costs.append(table.row(case, size, interface, measure()))
    return costs[0]


def _flags(options):
    for key, values in options.items():
        if isinstance(values, dict):
            values = [f"{name}={str(value).lower()}" for name, value in values.items()]
        for value in _listed(values):
            flag = f"--{_FLAGS.get(key, key).replace('_', '-')}"
            yield flag if value is True else f"{flag}={value}"


def _listed(values):
    return values if isinstance(values, list) else [values]


def _remove_results(output):
    """A verb would resume from its output or the cache."""
    empty_cache()
    if output and output.is_dir():
        shutil.rmtree(output)
    elif output:
        output.unlink(missing_ok=True)


def empty_cache():
    shutil.rmtree(os.environ["SIGNLOOM_CACHE"], ignore_errors=True)


def middle(costs):
    ordered = sorted(costs)
    return ordered[len(ordered) // 2]


def command(program, *arguments, statuses=(0,)):
    """From a cold start to the exit."""
    return costs_of(launch(program, *arguments), statuses=statuses)[-1]


def python(prepare, calls=1):
    """The function that `prepare()` returns, in a new interpreter.

    The time is the middle call's, without `prepare` and its imports. The memory is with them.
    """
    with tempfile.NamedTemporaryFile() as job:
        Path(job.name).write_bytes(pickle.dumps((prepare, calls)))
        *timings, whole = costs_of(launch("python", __file__, job.name), 1 + calls)
    return middle(timings)._replace(megabytes=whole.megabytes)


def launch(program, *arguments):
    launcher = Path(__file__).with_name("launcher.py")
    line = [sys.executable, launcher, BIN / program, *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def costs_of(launched, count=1, statuses=(0,)):
    """Wait for its end, and read the last lines that it printed."""
    printed, complaints = launched.communicate()
    if launched.returncode not in statuses:
        sys.exit(f"{launched.args[2:]} failed:\n{complaints}")
    return [Cost(*map(float, line.split())) for line in printed.splitlines()[-count:]]


def timed(function):
    """The CPU time includes that of this process's descendants."""
    cpu_before, started = _cpu_seconds(), time.perf_counter()
    function()
    return Cost(time.perf_counter() - started, _cpu_seconds() - cpu_before)


def _cpu_seconds():
    own = psutil.Process()
    seconds = 0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


if __name__ == "__main__":
    prepare, calls = pickle.loads(Path(sys.argv[1]).read_bytes())
    function = prepare()
    for cost in [timed(function) for _ in range(calls)]:
        print(cost.seconds, cost.cpu_seconds)
