"""An evaluation as plain text on standard output."""

from signloom.cli import score_tables
from signloom.evaluation.result import Evaluation
from signloom.progress import counted


def print_evaluation(result: Evaluation) -> None:
    clips = counted(result.clips, f"{result.split} clip")
    score_tables.print_scores(f"Scores on {clips}", result)
    if result.gloss_wer is not None:
        low, high = result.intervals["gloss_wer"]
        print(f"Gloss WER {result.gloss_wer:.2f} ({low:.2f} to {high:.2f})")
    if len(result.signers) > 1:
        score_tables.print_score_rows("Signer", result.signers)
    if result.judgement:
        score_tables.print_judgement(result.judgement)
    print("\n".join(result.notes))
    score_tables.print_signature(result)
