"""Roughly how long a study's runs will take, from a few timed steps on a few clips."""

import math
from dataclasses import replace
from functools import partial

from signloom.corpus.split import Split
from signloom.models.split_record import SplitRecord
from signloom.studies.plan import Trial
from signloom.training import schedule
from signloom.training.examples import Examples

SAMPLED_CLIPS = 64
TIMING_S = 0.5


def estimate_minutes(trials: list[Trial]) -> dict[Trial, float]:
    """Training time on this device. A stage that several runs share counts for the first."""
    if not trials:
        return {}
    clips = trials[0].run.split.train
    sample = Split(clips[:: math.ceil(len(clips) / SAMPLED_CLIPS)], [], [], "")
    stages: dict[str, dict[str, float]] = {}
    minutes, counted = {}, set[tuple[str, int, str]]()
    for trial in trials:
        if trial.run.minutes:
            minutes[trial] = trial.run.minutes
            continue
        if trial.condition not in stages:
            stages[trial.condition] = _stage_seconds(trial, sample, len(clips))
        keys = {(*trial.key[1:], stage) for stage in stages[trial.condition]} - counted
        minutes[trial] = sum(stages[trial.condition][stage] for *_, stage in keys) / 60
        counted |= keys
    return minutes


def _stage_seconds(trial: Trial, sample: Split, clips: int) -> dict[str, float]:
    """By a name that is the same in two conditions only if they share the stage."""
    run = replace(trial.run, split=sample, shared_record=partial(SplitRecord.of, sample))
    trainer, scale = run.trainer(trial.folder), clips / len(sample.train)
    steps = {}
    for name, stage in run.recipe.stages.items():
        examples = Examples(trainer.train, trainer.model, stage, [])
        examples.clip_count = round(scale * examples.clip_count)
        examples.steps_an_epoch = math.ceil(scale * len(examples.pairs) / examples.batch_size)
        steps[name] = math.ceil(schedule.stage_steps(run.recipe, stage, examples))
    members = schedule.members_for(run.recipe, steps, clips)
    shared = run.shared_stages(schedule.Schedule(steps, members))
    return {
        str(shared.get(name, (trial.condition, name))): count
        * schedule.step_seconds(trainer, name, TIMING_S)
        for name, count in steps.items()
        if count
    }
