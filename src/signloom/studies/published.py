"""Whether a table is a whole public corpus, so that a paper's figures may stand beside its own."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from signloom.corpus.clip import Clip
from signloom.studies.design import Design, Publication

MOST_MISSING = 0.01
"""The publishers' own files have a few clips that cannot be used."""


@dataclass(frozen=True)
class PublicCorpus:
    title: str
    signers: Mapping[str | None, int]
    splits: Mapping[str | None, int] | None
    """None where the publisher gives no split."""
    common_word: str

    def matches(self, clips: list[Clip]) -> bool:
        words = Counter(word for clip in clips for word in clip.text.lower().split())
        return (
            _nearly_all(Counter(clip.signer for clip in clips), self.signers)
            and (not self.splits or _nearly_all(Counter(c.split for c in clips), self.splits))
            and self.common_word in dict(words.most_common(10))
        )


def _nearly_all(found: Counter[str | None], whole: Mapping[str | None, int]) -> bool:
    enough = found.total() >= (1 - MOST_MISSING) * sum(whole.values())
    return enough and found.keys() == whole.keys() and found <= Counter(whole)


PUBLIC_CORPORA = {
    "phoenix14t": PublicCorpus(
        "PHOENIX-2014T",
        {
            f"Signer{number:02}": clips
            for number, clips in enumerate((2191, 95, 683, 1207, 1933, 47, 866, 966, 269), 1)
        },
        {"train": 7096, "dev": 519, "test": 642},
        "und",
    ),
    "gsl": PublicCorpus(
        "GSL",
        {
            f"signer{number}": clips
            for number, clips in enumerate((1467, 1471, 1469, 1474, 1473, 1466, 1470), 1)
        },
        {"train": 8821, "dev": 588, "test": 881},
        "θα",
    ),
    "lsat": PublicCorpus("LSA-T", {None: 8459}, None, "de"),
}


def publication_for(design: Design, clips: list[Clip]) -> tuple[Publication | None, list[str]]:
    """The study's published figures for these clips, if any, and a note that says which."""
    for key, publication in design.published.items():
        if (public := PUBLIC_CORPORA[key]).matches(clips):
            return publication, [f"The table has the signers and size of {public.title}."]
    titles = " or ".join(PUBLIC_CORPORA[key].title for key in design.published)
    note = f"This is not the whole of {titles}, so no published figure is shown."
    return None, [note] if titles else []
