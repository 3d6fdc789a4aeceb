"""An LLM's opinion of translations: marks for one system, or a preference between two."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from signloom.errors import SignloomError, UsageError
from signloom.evaluation.bootstrap import Interval, means_with_intervals, resampled_totals
from signloom.evaluation.metrics import references_by_sentence
from signloom.evaluation.significance import summarise
from signloom.llm.client import Failure, Llm, Prompt
from signloom.progress import say
from signloom.text.normalise import clean

FLUENT_FROM = 7
WRONG_UP_TO = 3

TASK = (
    "You assess machine translations from a sign language into written text. "
    '"references" holds correct translations of one signed sentence. '
    "Ignore upper and lower case and missing punctuation. "
)
MARKS_PROMPT = TASK + (
    'Give "translation" two independent marks from 0 to 10.\n'
    "fidelity: how much of the meaning of the closest reference it conveys, in any wording. "
    "10 is the same meaning, 5 is the gist with a fact wrong or missing, 0 is unrelated or "
    "opposite. Numbers, names, places, times and negation matter most.\n"
    "language_quality: how grammatical and natural it is in the references' language, whether "
    "or not it is true to them. 10 is flawless, 5 is clumsy, 0 is unreadable."
)
CHOICE_PROMPT = TASK + (
    'Say which of the translations "a" and "b" better conveys the meaning of the closest '
    'reference. Their order and length do not matter. Answer "tie" if neither is better.'
)


class Marks(BaseModel):
    fidelity: int = Field(ge=0, le=10)
    language_quality: int = Field(ge=0, le=10)

    @property
    def fluent_but_wrong(self) -> bool:
        return self.language_quality >= FLUENT_FROM and self.fidelity <= WRONG_UP_TO


class Choice(BaseModel):
    better: Literal["a", "b", "tie"]


@dataclass(frozen=True)
class Opinion:
    """Means are over the `judged` sentences, and None if there are none."""

    intervals: dict[str, Interval]
    judged: int
    failed: int
    judge: str
    prompt: str

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def require(self, about: str) -> None:
        """A judge that failed on every sentence is an error, not a result."""
        if not self.judged:
            raise SignloomError(f"{self.judge} gave no usable judgement of {about}.")


@dataclass(frozen=True)
class Judgement(Opinion):
    """Mean marks from 0 to 10, and the share (0 to 1) of translations that read well but err."""

    fidelity: float | None
    language_quality: float | None
    fluent_but_wrong: float | None
    warning: str | None


@dataclass(frozen=True)
class Preference(Opinion):
    """Shares of sentences (0 to 1). A side wins a sentence only by winning in both orders."""

    first: float | None
    second: float | None
    tie: float | None
    changed_with_order: int
    within_noise: bool


def judge_named(judge: str | None, base_url: str | None) -> Llm | None:
    """The LLM of --judge and --base-url. Nothing is sent yet."""
    if base_url is not None and not judge:
        raise UsageError("--base-url names the judge's server, so it needs --judge.")
    return Llm(judge, base_url) if judge else None


def judge_translations(
    llm: Llm,
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    paraphraser: str | None = None,
) -> Judgement:
    """Have each translation marked. `references` holds one sequence for each reference set."""
    warning = _self_judging(llm.name, paraphraser)
    if warning:
        say(f"Warning: {warning}")
    cases = _cases(references, hypotheses)
    prompts = [
        Prompt(MARKS_PROMPT, {"references": group, "translation": text})
        for group, (text,) in cases
        if text
    ]
    marks = [each for each in llm.ask_all(prompts, Marks, "Judging") if isinstance(each, Marks)]
    failed = len(prompts) - len(marks)
    # An empty translation earns nothing. If the judge failed throughout, these alone are no result.
    if marks or not failed:
        marks += [Marks(fidelity=0, language_quality=0)] * (len(cases) - len(prompts))
    names = ("fidelity", "language_quality", "fluent_but_wrong")
    means, intervals = means_with_intervals(
        names, [[getattr(each, name) for name in names] for each in marks]
    )
    prompt = Prompt(MARKS_PROMPT, {}).system_message(Marks)
    return Judgement(intervals, len(marks), failed, llm.name, prompt, **means, warning=warning)


def judge_pair(
    llm: Llm, first: Sequence[str], second: Sequence[str], references: Sequence[Sequence[str]]
) -> Preference:
    """Ask which system is better, in both orders, because judges favour a position."""
    cases = _cases(references, first, second)
    prompts = [
        Prompt(CHOICE_PROMPT, {"references": group, "a": a, "b": b})
        for group, (one, other) in cases
        if one != other
        for a, b in ((one, other), (other, one))
    ]
    replies = llm.ask_all(prompts, Choice, "Comparing")
    winners = [
        _winner(forward, backward)
        for forward, backward in zip(replies[::2], replies[1::2], strict=True)
        if not isinstance(forward, Failure) and not isinstance(backward, Failure)
    ]
    asked = len(prompts) // 2
    failed = asked - len(winners)
    if winners or not failed:
        winners += ["tie"] * (len(cases) - asked)
    rows = [[each == "first", each == "second", each in ("tie", None)] for each in winners]
    means, intervals = means_with_intervals(("first", "second", "tie"), rows)
    prompt = Prompt(CHOICE_PROMPT, {}).system_message(Choice)
    return Preference(
        intervals,
        len(winners),
        failed,
        llm.name,
        prompt,
        **means,
        changed_with_order=winners.count(None),
        within_noise=_within_noise([won - lost for won, lost, _ in rows]),
    )


def _cases(
    references: Sequence[Sequence[str]], *runs: Sequence[str]
) -> list[tuple[list[str], list[str]]]:
    """The references and each run's translation, for the sentences that have a reference."""
    groups = references_by_sentence(references, *runs)
    return [(group, [clean(run[i]) for run in runs]) for i, group in enumerate(groups) if group]


def _winner(forward: Choice, backward: Choice) -> str | None:
    """None if the judge's answer changed with the order."""
    agreeing = {("a", "b"): "first", ("b", "a"): "second", ("tie", "tie"): "tie"}
    return agreeing.get((forward.better, backward.better))


def _within_noise(leads: list[int]) -> bool:
    if not any(leads):
        return True
    samples = resampled_totals(np.array(leads, dtype=np.float64))
    return summarise(sum(leads), samples, len(leads) - leads.count(0)).within_noise


def _self_judging(judge: str, paraphraser: str | None) -> str | None:
    # Providers put their own name in front, as in openai/gpt-4o.
    if paraphraser and judge.lower().split("/")[-1] == paraphraser.lower().split("/")[-1]:
        return (
            f"{judge} also wrote this model's training paraphrases, and may favour its own "
            "wording. Use another judge."
        )
    return None
