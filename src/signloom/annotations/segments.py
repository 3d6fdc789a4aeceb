"""The stretches of a recording that someone has marked, in ELAN or as subtitles."""

from dataclasses import dataclass
from pathlib import Path

from signloom.annotations import eaf, subtitles
from signloom.errors import SignloomError, UsageError
from signloom.text.normalise import clean


@dataclass(frozen=True)
class Segments:
    path: Path
    spans: list[tuple[float, float]]
    """Start and end in seconds on the video's clock, in order. Subtitles may overlap."""
    participant: str = ""
    origin_ms: int = 0
    """The time in the video at which the file's clock reads zero."""

    @property
    def is_elan(self) -> bool:
        return self.path.suffix.lower() == ".eaf"


def read_segments(path: str | Path, tier: str | None = None, media: Path | None = None) -> Segments:
    """The spans of an ELAN tier or a subtitle file, with or without text.

    `media` is the recording, which an ELAN file may link with an offset.
    """
    path = Path(path)
    try:
        if path.suffix.lower() == ".eaf":
            segments = _from_elan(path, tier, media)
        elif path.suffix.lower() not in subtitles.SUFFIXES:
            suffixes = ", ".join((".eaf", *subtitles.SUFFIXES))
            raise UsageError(f"The name of a file of segments ends in {suffixes}, not {path}.")
        elif tier is not None:
            raise UsageError(f"--tier is for ELAN files, and {path} holds subtitles.")
        else:
            segments = _from_subtitles(path)
    except ValueError as error:
        raise SignloomError(f"Cannot use {path}: {error}.") from None
    if not segments.spans:
        raise SignloomError(f"{path} marks no stretch of the recording.")
    return segments


def _from_subtitles(path: Path) -> Segments:
    captions, problems = subtitles.read_captions(path)
    if problems:
        raise ValueError(problems[0])
    return Segments(path, [(c.start_s, c.end_s) for c in captions if c.start_s < c.end_s])


def _from_elan(path: Path, name: str | None, media: Path | None) -> Segments:
    tiers, links = eaf.read_eaf(path, keep_empty=True)
    marked = [tier for tier in tiers if tier.annotations]
    if not marked:
        raise ValueError("no tier has an annotation")
    chosen = [tier for tier in marked if name is None or tier.name == clean(name)]
    if len(chosen) != 1:
        cause = "several tiers" if name is None else f"no annotation on a tier {name}"
        raise UsageError(f"{path} has {cause}. Choose one with --tier:{eaf.listing(marked)}")
    origin_ms = eaf.origin_of(media, links)
    spans = {eaf.video_span_s(a.start_ms, a.end_ms, origin_ms) for a in chosen[0].annotations}
    lasting = sorted((start_s, end_s) for start_s, end_s in spans if start_s < end_s)
    return Segments(path, lasting, chosen[0].participant, origin_ms)
