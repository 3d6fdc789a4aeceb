"""Carry out a study's runs. Any number of processes can do so at once: each locks the run it takes.

They share nothing but the study's folder, so a rank of `torchrun` and a second terminal are alike.
"""

import gc
import time
import traceback
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from signloom import ranks
from signloom.errors import SignloomError, UsageError
from signloom.files import write_text
from signloom.models.folder import RUN
from signloom.progress import say
from signloom.studies.plan import Trial
from signloom.studies.results import OUTCOME, Outcome
from signloom.training import run_folder
from signloom.training.train import train_and_score

POLL_S = 1.0


def is_finished(trial: Trial) -> bool:
    """Raises if the folder holds a run with other inputs or settings."""
    if not (trial.folder / RUN).exists():
        return False
    if changed := run_folder.differences(trial.folder, trial.run.identity):
        raise UsageError(
            f"{trial.folder} holds a run that differs from this one in: {', '.join(changed)}. "
            "Repeat the first command, rename the condition, or delete that run."
        )
    return (trial.folder / OUTCOME).exists()


def carry_out(trials: list[Trial]) -> dict[Trial, str]:
    """Return once each run has finished or failed, here or elsewhere, with why each failed."""
    old_failures = {trial: _failure(trial) for trial in trials}
    waiting = [trial for trial in trials if not is_finished(trial)]
    if ranks.rank() == 0:
        say(f"{len(trials) - len(waiting)} of {len(trials)} runs are finished.")
    _extract_own_share(waiting)
    failures = {}
    while waiting:
        for trial in list(waiting):
            with suppress(Timeout), _lock(trial).acquire(timeout=0):
                # A run that failed before this start is tried again. One that failed since is not.
                if _failure(trial) in (None, old_failures[trial]):
                    _attempt(trial, f"Run {trials.index(trial) + 1} of {len(trials)}")
                if failure := _failure(trial):
                    failures[trial] = failure.partition("\n")[0]
                waiting.remove(trial)
        if waiting:
            time.sleep(POLL_S)
    return failures


def _attempt(trial: Trial, position: str) -> None:
    _failure_file(trial).unlink(missing_ok=True)
    try:
        if is_finished(trial):
            return
        say(f"{position}: {trial}.")
        _train(trial).save(trial.folder)
    except Exception as error:  # Whatever stops one run, the others may still succeed.
        cause = str(error) if isinstance(error, SignloomError) else repr(error)
        cause = " ".join(cause.split())
        say(f"Failed ({trial}): {cause}")
        write_text(_failure_file(trial), f"{cause}\n\nAt {time.time()}\n{traceback.format_exc()}")
    gc.collect()  # The next model needs this one's memory.


def _train(trial: Trial) -> Outcome:
    resumed, started = (trial.folder / RUN).exists(), time.monotonic()
    training = train_and_score(trial.run, trial.folder)
    assert training.test is not None
    return Outcome.of(
        trial.key,
        trial.folder,
        training.test.rows,
        trial.fold.kept_back,
        training.problems,
        None if resumed else (time.monotonic() - started) / 60,
    )


def _extract_own_share(trials: list[Trial]) -> None:
    """Otherwise every rank would begin by extracting the poses of the same videos."""
    if ranks.world_size() == 1:
        return
    by_input_and_table = {(t.run.recipe.input, t.fold.corpus.path): t for t in trials}
    for trial in by_input_and_table.values():
        share = trial.fold.corpus.clips[ranks.rank() :: ranks.world_size()]
        trial.run.recipe.input.open([clip.source for clip in share], lasting=True)


def _lock(trial: Trial) -> FileLock:
    trial.folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(trial.folder.with_name(f".{trial.folder.name}.lock"))


def _failure_file(trial: Trial) -> Path:
    return trial.folder.with_name(f"{trial.folder.name}-failure.txt")


def _failure(trial: Trial) -> str | None:
    try:
        return _failure_file(trial).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None
