"""What a run of `paraphrase` did, or would do."""

from dataclasses import dataclass, field
from pathlib import Path

from signloom.progress import counted


@dataclass(frozen=True)
class ParaphraseReport:
    sentences: int
    """Distinct training sentences."""
    warnings: list[str]
    rows_left_out: int = 0
    """Rows of the table that cannot be used."""
    kept: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    bare: int = 0
    """Sentences left with no paraphrase, whatever the cause."""
    missing: int = 0
    """Sentences that the source file does not hold."""
    failed: int = 0
    """Sentences for which the LLM gave no usable reply."""
    requests: int = 0
    """Sentences whose reply was not in the cache at the start."""
    sample_prompt: str | None = None

    def plan(self) -> str:
        sentences = counted(self.sentences, "distinct training sentence")
        if self.sample_prompt is None:
            return f"The file holds {self.sentences - self.missing:,} of {sentences}."
        requests = counted(self.requests, "request")
        return f"{requests} to send for {sentences}. A sample prompt:\n\n{self.sample_prompt}"

    def summary(self, output: Path) -> str:
        kept, sentences = counted(self.kept, "paraphrase"), counted(self.sentences, "sentence")
        lines = [f"Kept {kept} of {sentences} in {output}."]
        if self.bare:
            absent = f" ({self.missing:,} not in the source file)" if self.missing else ""
            lines.append(f"Sentences with no paraphrase: {self.bare:,}{absent}.")
        if self.rejected:
            lines.append('Rejected, and listed under "rejected" in that file:')
            lines += [f"{count:>9,}  {reason}" for reason, count in self.rejected.items()]
        return "\n".join(lines)
