"""From other people's layouts to the ordinary table. Only what lies in pickles is copied."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signloom import outputs
from signloom.corpus.clip import PARTS, Clip
from signloom.corpus.importers import (
    csl_daily,
    elan,
    folders,
    gsl,
    how2sign,
    lsat,
    mska,
    multimodalhugs,
    phoenix14t,
    signjoey,
    subtitles,
    unisign,
)
from signloom.corpus.importers.builder import ArrayFolder, CorpusBuilder
from signloom.corpus.table import write_corpus
from signloom.errors import SignloomError, UsageError
from signloom.media.info import check_rate
from signloom.media.source import crop_from
from signloom.progress import counted
from signloom.text.tables import check_table_name

IMPORTERS: dict[str, Callable[..., None]] = {
    "folders": folders.read,
    "elan": elan.read,
    "subtitles": subtitles.read,
    "signjoey": signjoey.read,
    "mska": mska.read,
    "unisign": unisign.read,
    "multimodalhugs": multimodalhugs.read,
    "phoenix14t": phoenix14t.read,
    "gsl": gsl.read,
    "lsat": lsat.read,
    "how2sign": how2sign.read,
    "csl-daily": csl_daily.read,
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
        parts = [f"{splits[name]:,} {name}" for name in PARTS if name in splits]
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
    if options.get("fps") is not None:
        check_rate(options["fps"])
    check_table_name(output)
    outputs.check(output, overwrite, [source])
    if not source.exists():
        raise SignloomError(f"{source} does not exist.")
    arrays = ArrayFolder(output.parent.resolve() / f"{output.stem}-arrays", overwrite)
    builder = CorpusBuilder(arrays)
    try:
        IMPORTERS[kind](source, builder, **options)
        if not (clips := list(builder.clips.values())):
            cause = f" The first problem: {builder.problems[0]}" if builder.problems else ""
            raise SignloomError(f"{source} gives no clip.{cause}")
        outputs.check(output, overwrite, builder.files)
        with outputs.writing(output) as partial:
            write_corpus(partial, clips)
    except BaseException:
        arrays.discard()
        raise
    if clips[0].source.path.parent == arrays.path:
        builder.notes.append(f"Their arrays are in {arrays.path}. Keep it beside the table.")
    missing = [clip for clip in clips if not clip.source.path.exists()]
    return Imported(output, clips, missing, builder.problems, builder.notes)


def _check_call(kind: str, options: dict[str, Any]) -> None:
    if kind not in IMPORTERS:
        raise UsageError(f"There is no importer {kind!r}. Choose from {', '.join(IMPORTERS)}.")
    if unknown := sorted(options.keys() - set(inspect.getfullargspec(IMPORTERS[kind]).kwonlyargs)):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in unknown)
        raise UsageError(f"The {kind} importer does not take {flags}.")
