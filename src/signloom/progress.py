"""Messages and progress bars. They go to standard error; results go to standard output."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

LOG_EVERY_S = 30
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def one_line(value: object) -> str:
    """A name or a sentence that cannot break its line or steer a terminal: ESC reads `\\x1b`."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def printable(message: object) -> str:
    """Like `one_line`, for text that has lines and tabs of its own."""
    return CONTROLS.sub(
        lambda found: found[0] if found[0] in "\n\t" else one_line(found[0]), str(message)
    )


def percent(part: int, whole: int) -> str:
    """Rounded, but never to 0% or 100% unless that is exact."""
    if 0 < part < whole:
        return f"{min(max(round(100 * part / whole), 1), 99)}%"
    return "100%" if part else "0%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float, done: float = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1, note="")`. A terminal gets a bar, a log an occasional line."""
    if sys.stderr.isatty():
        with _bar(label, total, done) as advance:
            yield advance
    else:
        yield _log(label, total, done)


@contextmanager
def _bar(label: str, total: float, done: float) -> Iterator[Callable[..., None]]:
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(one_line(label), total=total, completed=int(done), note="")
        yield lambda amount=1, note="": bar.update(task, advance=amount, note=one_line(note))


def _log(label: str, total: float, done_before: float) -> Callable[..., None]:
    started = logged = time.monotonic()
    done = done_before

    def advance(amount: float = 1, note: str = "") -> None:
        nonlocal done, logged
        done += amount
        if time.monotonic() - logged >= LOG_EVERY_S and done > done_before:
            logged = time.monotonic()
            left_s = (logged - started) / (done - done_before) * max(total - done, 0)
            say(f"{label}: {done:.0f}/{total:.0f}, {timedelta(seconds=round(left_s))} left {note}")

    return advance
