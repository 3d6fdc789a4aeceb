"""The whole job on generated signers, with no download."""

from dataclasses import dataclass
from pathlib import Path

from signloom.corpus.synthetic import generate
from signloom.evaluation.evaluate import Evaluation
from signloom.progress import say
from signloom.training.train import train

STEPS = 600
SYNTHETIC = "The data is synthetic: invented signers of an invented language, not real people."


@dataclass(frozen=True)
class Demo:
    corpus: Path
    model: Path
    test: Evaluation


def demo(output: str | Path = "signloom-demo") -> Demo:
    say(SYNTHETIC)
    corpus = generate(Path(output) / "corpus")
    training = train(corpus, Path(output) / "model", overrides={"steps": STEPS})
    assert training.test is not None
    return Demo(corpus, training.folder, training.test)
