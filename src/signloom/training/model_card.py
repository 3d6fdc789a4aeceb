"""The model card: what a model was trained on, how it scored, and what it cannot do."""

import re

from signloom.evaluation.metrics import METRICS
from signloom.evaluation.result import Evaluation
from signloom.models.folder import CARD_TITLE_END, Provenance
from signloom.models.model import Model

LIMITS = """\
This model knows only the sign language, the subject matter and the kind of recording that it was
trained on. It can write a fluent sentence that is wrong. It does not replace an interpreter.
It can reproduce its training sentences, and this folder names the signers, so share it only where
the corpus's licence and the signers' consent allow."""


def model_card(
    model: Model, provenance: Provenance, split: list[str], test: Evaluation | None
) -> str:
    settings = model.settings
    parameters = sum(parameter.numel() for parameter in model.parameters())
    ensemble = "" if settings.members == 1 else f" in an ensemble of {settings.members}"
    signers = ", ".join(map(_plain, provenance.signers)) or "not named"
    said = [
        provenance.sign_language and f"Sign language: {provenance.sign_language}",
        provenance.about,
    ]
    sections = {
        "About": "\n\n".join(_plain(each) for each in said if each),
        "Use": "    signloom translate THIS_FOLDER VIDEO",
        "Model": (
            f"A `{settings.encoder.kind}` encoder on {settings.input.kind} at "
            f"{settings.input.fps:g} frames a second, and a `{settings.decoder.kind}` decoder: "
            f"{parameters:,} parameters{ensemble}, {len(model.text):,} tokens. "
            "`recipe.toml` has every setting."
        ),
        "Training data": (
            f"{provenance.clips:,} clips ({provenance.hours:.2f} hours) of "
            f"{_plain(provenance.corpus)}. Signers: {signers}.\n\n{_bullets(split)}"
        ),
        "Test scores": _scores(test) if test else "Nothing was held out, so there are none.",
        "Limits": LIMITS,
    }
    body = "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)
    job = "recogniser" if settings.output == "glosses" else "translator"
    return f"# A sign-language {job} {CARD_TITLE_END}\n\n{body}\n"


def _scores(test: Evaluation) -> str:
    rows = [
        f"| {name} | {getattr(test, metric):.2f} | {low:.2f} to {high:.2f} |"
        for metric, name in {**METRICS, "gloss_wer": "Gloss WER"}.items()
        if metric in test.intervals
        for low, high in [test.intervals[metric]]
    ]
    table = "\n".join(["| Metric | Score | 95% interval |", "|---|---|---|", *rows])
    return f"{table}\n\n{_bullets(test.notes)}\n\n`{test.signature}`"


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {_plain(sentence)}" for sentence in sentences)


def _plain(text: str) -> str:
    """Names come from the user's table, and must not be read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&#~])", r"\\\1", text)
