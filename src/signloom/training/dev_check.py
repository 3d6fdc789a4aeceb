"""A stage's score on the dev clips, shared out among the processes."""

import torch

from signloom.evaluation.metrics import gloss_wer, quick_score
from signloom.models.model import Model
from signloom.models.search import SearchSettings
from signloom.training.examples import Examples
from signloom.training.machines import Machines
from signloom.training.objective import Objective
from signloom.training.recipe import Measure, Stage

MOST_CLIPS = 1000


def measure(stage: Stage) -> Measure:
    """The name of what `dev_score` gives."""
    return "wer" if stage.task == "recognise" and stage.choose_by != "loss" else stage.choose_by


@torch.no_grad()
def dev_score(
    model: Model, objective: Objective, stage: Stage, dev: Examples, machines: Machines
) -> float:
    order = dev.lengths.argsort(kind="stable").tolist()[:: -(-len(dev.pairs) // MOST_CLIPS)]
    name, loss = measure(stage), 0.0
    outputs: list[tuple[int, str]] = []
    for examples in dev.pieces(machines.share(order)):
        batch = dev.batch(examples).to(machines.device)
        if name == "loss":
            loss += float(objective.total(objective.terms(batch)))
            continue
        with machines.autocast():
            encoded = model.encode(batch.signs)
        if name == "wer":
            texts = [gloss or "" for gloss in model.recognise(encoded)]
        else:
            with machines.autocast():
                texts = [r.sentences[0] for r in model.read(encoded, SearchSettings(beams=1))]
        outputs += zip(examples, texts, strict=True)
    if name == "loss":
        return sum(machines.gather([loss])) / len(order)
    scored = [(text, dev.record(example)) for example, text in sorted(machines.gather(outputs))]
    hypotheses = [text for text, _ in scored]
    if name == "wer":
        return gloss_wer(hypotheses, [record.gloss for _, record in scored])
    return quick_score(name, hypotheses, [[record.text for _, record in scored]])
