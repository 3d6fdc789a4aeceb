"""An evaluation as plain text on standard output."""

from signloom.cli import score_tables
from signloom.cli.output import print_table, show, show_row
from signloom.evaluation.result import Evaluation
from signloom.progress import counted


def print_evaluation(result: Evaluation) -> None:
    title = f"Scores on {counted(result.clips, f'{result.split} clip')}"
    if result.recognition:
        _print_recognition(title, result)
    else:
        score_tables.print_scores(title, result)
        if result.gloss_wer is not None:
            show(f"Gloss WER {_with_interval(result.gloss_wer, result.intervals['gloss_wer'])}")
        if len(result.signers) > 1:
            score_tables.print_score_rows("Signer", result.signers)
    if result.judgement:
        score_tables.print_judgement(result.judgement)
    for note in result.notes:
        show_row(note)
    if not result.recognition:
        score_tables.print_signature(result)


def _print_recognition(title: str, result: Evaluation) -> None:
    exact = "Exact" if result.accuracy is None else "Accuracy"
    show(title)
    show(f"Gloss WER {_with_interval(result.wer, result.intervals['gloss_wer'])}")
    show(f"{exact} {_with_interval(result.exact, result.intervals['exact'])}")
    if len(result.signers) > 1:
        rows = [
            [signer, f"{each['gloss_wer']:6.2f}", f"{each['exact']:6.2f}"]
            for signer, each in result.as_dict()["signers"].items()
        ]
        print_table([["Signer", "WER", exact], *rows])


def _with_interval(score: float, interval: tuple[float, float]) -> str:
    return f"{score:.2f} ({interval[0]:.2f} to {interval[1]:.2f})"
