"""What `evaluate` found, and the files in which it is saved."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from signloom.corpus.clip import Clip, Problem
from signloom.evaluation.judge import Judgement
from signloom.evaluation.metrics import gloss_wer
from signloom.evaluation.scores import Scores
from signloom.outputs import write_json, write_text, writing
from signloom.text.tables import write_table

FORMAT = 1
FILES = SCORES, TABLE, REFERENCES, HYPOTHESES = (
    "scores.json",
    "translations.csv",
    "references.txt",
    "hypotheses.txt",
)


@dataclass(frozen=True)
class ScoredClip:
    clip: Clip
    hypothesis: str
    """Empty where the model found nobody signing. That counts against it."""
    gloss: str | None
    seen_signer: bool | None
    """Whether the model was trained on this signer. None where the table names no signer."""
    seen_sentence: bool
    confidence: float = 0
    doubt: str = ""
    """Why the sentence is marked doubtful, if it is."""

    def as_cells(self) -> dict[str, object]:
        return {
            "id": self.clip.id,
            "signer": self.clip.signer,
            "reference": self.clip.text,
            "hypothesis": self.hypothesis,
            "reference_gloss": self.clip.gloss,
            "hypothesis_gloss": self.gloss,
            "confidence": self.confidence,
            "doubtful": "yes" if self.doubt else "no",
        }


@dataclass(frozen=True)
class Evaluation(Scores):
    split: str
    rows: list[ScoredClip]
    signers: dict[str, Scores]
    wer: float
    gloss_wer: float | None
    recognition: bool
    """Whether glosses were scored in place of sentences."""
    problems: list[Problem]
    """The rows that could not be scored."""
    notes: list[str]
    judgement: Judgement | None = None

    @property
    def clips(self) -> int:
        return len(self.rows)

    @property
    def accuracy(self) -> float | None:
        """`exact`, where each clip is one sign to recognise."""
        one_sign = all(len(row.clip.gloss.split()) == 1 for row in self.rows)
        return self.exact if self.recognition and one_sign else None

    def as_dict(self) -> dict[str, Any]:
        scores = {name: getattr(self, name) for name in Scores.__dataclass_fields__}
        signers = {}
        for signer, each in self.signers.items():
            rows = [row for row in self.rows if row.clip.signer == signer]
            wer = gloss_wer(*glosses) if (glosses := glosses_of(rows)) else None
            facts = {"clips": len(rows), "seen": rows[0].seen_signer, "gloss_wer": wer}
            signers[signer] = each.as_dict() | facts
        return scores | {
            "wer": self.wer,
            "gloss_wer": self.gloss_wer,
            "accuracy": self.accuracy,
            "split": self.split,
            "clips": self.clips,
            "signers": signers,
            "sentences_in_training": sum(row.seen_sentence for row in self.rows),
            "problems": [asdict(problem) for problem in self.problems],
            "notes": self.notes,
            "judgement": self.judgement and self.judgement.as_dict(),
        }

    def save(self, folder: Path) -> None:
        rows = [row.as_cells() for row in self.rows]
        with writing(folder / TABLE) as partial:
            write_table(partial, list(rows[0]), [list(row.values()) for row in rows])
        write_text(folder / REFERENCES, "".join(f"{r.clip.text}\n" for r in self.rows))
        write_text(folder / HYPOTHESES, "".join(f"{r.hypothesis}\n" for r in self.rows))
        write_json(folder / SCORES, {"format": FORMAT, **self.as_dict()})


def glosses_of(rows: list[ScoredClip]) -> tuple[list[str], list[str]] | None:
    """The model's glosses and the table's, for the rows that have both."""
    glossed = [row for row in rows if row.clip.gloss and row.gloss is not None]
    if not glossed:
        return None
    return [row.gloss or "" for row in glossed], [row.clip.gloss for row in glossed]
