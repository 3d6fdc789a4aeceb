"""From a publisher's layout, ELAN files or subtitles to the ordinary table. No media is copied."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signloom.corpus.clip import Clip
from signloom.corpus.importers import elan, gsl, how2sign, lsat, phoenix14t, subtitles
from signloom.corpus.importers.harvest import Harvest
from signloom.corpus.table import check_table_destination, write_corpus
from signloom.errors import SignloomError, UsageError
from signloom.files import atomic
from signloom.media.source import crop_from
from signloom.progress import counted

IMPORTERS: dict[str, Callable[..., Harvest]] = {
    "phoenix14t": phoenix14t.read,
    "gsl": gsl.read,
    "lsat": lsat.read,
    "how2sign": how2sign.read,
    "elan": elan.read,
    "subtitles": subtitles.read,
}


@dataclass(frozen=True)
class Imported:
    path: Path
    clips: list[Clip]
    missing_media: list[Clip]
    """Written all the same, so that the media can be fetched later."""
    problems: list[str]
    """Each row or file that was left out, and why."""
    notes: list[str]

    def summary(self) -> list[str]:
        splits = Counter(clip.split for clip in self.clips if clip.split)
        parts = [f"{splits[name]:,} {name}" for name in ("train", "dev", "test") if name in splits]
        sizes = f" ({', '.join(parts)})" if parts else ""
        lines = [f"Wrote {counted(len(self.clips), 'clip')}{sizes} to {self.path}."]
        if self.problems:
            lines.append(f"Left out {len(self.problems):,}.")
        if self.missing_media:
            lines.append(
                f"The media of {counted(len(self.missing_media), 'clip')} is missing, such as "
                f"{self.missing_media[0].source.path}. `signloom inspect` lists them all."
            )
        return lines + self.notes


def import_corpus(
    kind: str, source: str | Path, output: str | Path, *, overwrite: bool = False, **options: Any
) -> Imported:
    """Write a table for `source`. `options` are the keywords of that importer's `read`."""
    source, output = Path(source).resolve(), Path(output)
    _check_call(kind, options)
    if "crop" in options:
        options["crop"] = crop_from(options["crop"])
    check_table_destination(output)
    if not source.exists():
        raise SignloomError(f"{source} does not exist.")
    harvest = IMPORTERS[kind](source, **options)
    clips = list(harvest.clips.values())
    if not clips:
        cause = f" The first problem: {harvest.problems[0]}" if harvest.problems else ""
        raise SignloomError(f"{source} gives no clip.{cause}")
    if output.exists() and any(map(output.samefile, harvest.files)):
        raise UsageError(f"{output} is one of the files to import. Choose another name for -o.")
    with atomic(output) as partial:
        write_corpus(partial, clips)
        if output.exists() and not overwrite and output.read_bytes() != partial.read_bytes():
            raise UsageError(f"{output} holds another table. Choose a new name or add --overwrite.")
    missing = [clip for clip in clips if not clip.source.path.exists()]
    return Imported(output, clips, missing, harvest.problems, harvest.notes)


def _check_call(kind: str, options: dict[str, Any]) -> None:
    if kind not in IMPORTERS:
        raise UsageError(f"There is no importer {kind!r}. Choose from {', '.join(IMPORTERS)}.")
    if unknown := sorted(options.keys() - inspect.signature(IMPORTERS[kind]).parameters.keys()):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in unknown)
        raise UsageError(f"The {kind} importer does not take {flags}.")
