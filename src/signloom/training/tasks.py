"""What a stage can teach."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from signloom.corpus.clip import Clip
from signloom.inputs.signs import Clips, Glosses, Signs, pad_ids
from signloom.models.model import Architecture
from signloom.models.network import Network, Output
from signloom.training.batches import Batch

type Measure = Literal["chrf", "bleu4", "loss", "wer"]


class Task:
    """Signs to text. A clip with glosses and no text teaches the encoder alone."""

    trains: ClassVar[set[str]] = {"encoder", "decoder"}
    needs_glosses = False

    def check(self, architecture: Architecture, views: bool) -> None:
        if views and self.needs_glosses:
            raise ValueError('only a "translate" stage can have views')

    def teaches(self, clip: Clip) -> bool:
        return bool(clip.gloss if self.needs_glosses else clip.label)

    def length(self, clip: Clip, frames: int) -> int:
        return frames

    def signs(self, clips: Clips, indices: Sequence[int], labels: list[list[int]]) -> Signs:
        return clips.batch(indices)

    def forward(self, network: Network, signs: Signs, batch: Batch) -> Output:
        output: Output = network(signs, batch.previous, batch.targets)
        return output

    def measure(self, asked_for: Measure) -> Measure:
        """What dev is scored by."""
        return asked_for


class Recognition(Task):
    """Signs to glosses, by the encoder alone."""

    trains: ClassVar[set[str]] = {"encoder"}
    needs_glosses = True

    def forward(self, network: Network, signs: Signs, batch: Batch) -> Output:
        return Output(network.run_encoder(signs))

    def measure(self, asked_for: Measure) -> Measure:
        return "loss" if asked_for == "loss" else "wer"


class GlossToText(Task):
    trains: ClassVar[set[str]] = {"decoder"}
    needs_glosses = True

    def check(self, architecture: Architecture, views: bool) -> None:
        if not architecture.decoder.reads_glosses:
            raise ValueError(f"the {architecture.decoder.kind} decoder reads no glosses")
        super().check(architecture, views)

    def length(self, clip: Clip, frames: int) -> int:
        return len(clip.gloss.split())

    def signs(self, clips: Clips, indices: Sequence[int], labels: list[list[int]]) -> Signs:
        return Glosses([len(row) for row in labels], pad_ids(labels))


TASKS = {"translate": Task(), "recognise": Recognition(), "gloss_to_text": GlossToText()}
