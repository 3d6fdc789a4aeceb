"""Roughly how long a study's runs will take, from a few timed steps on a few clips."""

from signloom.studies.plan import Trial


def estimate_minutes(trials: list[Trial]) -> dict[Trial, float]:
    """Training time on this device. A stage that several runs share counts for the first."""
    stages: dict[str, dict[str, float]] = {}
    minutes, counted = {}, set[tuple[str, int, str]]()
    for trial in trials:
        if trial.run.minutes:
            minutes[trial] = trial.run.minutes
            continue
        if trial.condition not in stages:
            stages[trial.condition] = _stage_seconds(trial)
        keys = {(*trial.key[1:], stage) for stage in stages[trial.condition]} - counted
        minutes[trial] = sum(stages[trial.condition][stage] for *_, stage in keys) / 60
        counted |= keys
    return minutes


def _stage_seconds(trial: Trial) -> dict[str, float]:
    """By a name that is the same in two conditions only if they share the stage."""
    return {
        str((trial.condition, key) if isinstance(key, str) else key): seconds
        for key, seconds in trial.run.estimate_seconds().items()
    }
