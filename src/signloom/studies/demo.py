"""The whole job on generated signers, with no download."""

from dataclasses import dataclass
from pathlib import Path

from signloom.corpus.split import signers_of
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus, write_corpus
from signloom.evaluation.evaluate import evaluate
from signloom.evaluation.result import Evaluation
from signloom.models.folder import RUN
from signloom.progress import say
from signloom.studies import report
from signloom.studies.design import Condition, Design
from signloom.studies.results import Outcome, Results
from signloom.studies.study import describe
from signloom.training import run_folder
from signloom.training.train import train

STEPS = 400
CLIPS_A_SIGNER = 200
SPARE_CLIPS_A_SIGNER = 40
"""They stay out of the table. The training signers' spare clips give the score on seen signers."""
SYNTHETIC = "The data is synthetic: invented signers of an invented language, not real people."
DESIGN = Design(
    title="signloom demo",
    about=f"The default recipe, trained for {STEPS} steps and tested on a new signer.",
    conditions={"default": Condition(label="Default")},
)


@dataclass(frozen=True)
class Demo:
    corpus: Path
    model: Path
    test: Evaluation
    report: Path


def demo(output: str | Path = "signloom-demo", *, overwrite: bool = False) -> Demo:
    """Generate a corpus, train on it with one signer held out, and write a report."""
    say(SYNTHETIC)
    folder = Path(output)
    report.check_folder(folder / "report", DESIGN, overwrite)
    if not (overwrite or (folder / "model" / RUN).exists()):
        run_folder.check(folder / "model", {})  # Refuses other files before the corpus is made.
    corpus, spare = folder / "corpus/clips.csv", folder / "corpus/spare-clips.csv"
    if overwrite or not spare.exists():  # Otherwise the corpus stays, with any edits made to it.
        _generate(spare)
    training = train(corpus, folder / "model", overrides={"steps": STEPS}, overwrite=overwrite)
    assert training.test is not None
    seen = [row for row in evaluate(training.folder, spare).rows if row.seen_signer]

    key = "default", ", ".join(signers_of(training.split.test)), 0
    kept_back = frozenset(row.clip.id for row in seen)
    rows = training.test.rows + seen
    outcome = Outcome.of(key, training.folder, rows, kept_back, training.problems, None)
    notes = [f"{SYNTHETIC} These scores say nothing about real signing."]
    report.claim_folder(folder / "report")
    report.write_report(
        folder / "report", Results(DESIGN, [outcome]), describe([read_corpus(corpus)]), notes
    )
    return Demo(corpus, training.folder, training.test, folder / "report" / report.PAGE)


def _generate(spare: Path) -> None:
    each = CLIPS_A_SIGNER + SPARE_CLIPS_A_SIGNER
    table = generate(spare.parent, clips_per_signer=each)
    clips = read_corpus(table).clips
    write_corpus(table, [clip for i, clip in enumerate(clips) if i % each < CLIPS_A_SIGNER])
    write_corpus(spare, [clip for i, clip in enumerate(clips) if i % each >= CLIPS_A_SIGNER])
