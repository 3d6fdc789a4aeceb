"""ELAN files: one clip for each annotation of a translation tier."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from signloom.annotations.eaf import (
    Annotation,
    Link,
    Tier,
    listing,
    origin_of,
    read_eaf,
    video_span_s,
)
from signloom.corpus.clip import Clip
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.search import annotation_files, folder_of
from signloom.corpus.paths import MediaFinder, posix
from signloom.corpus.row import checked_span, span_id
from signloom.errors import UsageError
from signloom.media.source import Crop, Source
from signloom.text.normalise import clean


def read(
    source: Path,
    builder: CorpusBuilder,
    *,
    tier: Sequence[str] = (),
    gloss_tier: Sequence[str] = (),
    participant: str | None = None,
    video: str | Path | None = None,
    signer: str | None = None,
    crop: Crop | None = None,
) -> None:
    """A file needs only one of the names in `tier`, so that a folder's files may differ."""
    builder.files = annotation_files(source, r".*\.eaf", "story.eaf", all_depths=True)
    if video and Path(video).is_file() and len(builder.files) > 1:
        raise UsageError(
            f"{video} would be the video of all {len(builder.files)} ELAN files. Import one file, "
            "or give --video a part of the names that they link, such as front."
        )
    tier, gloss_tier = _names(tier), _names(gloss_tier)
    unseen, finder_in = {*tier, *gloss_tier}, cache(MediaFinder)
    for file in builder.files:
        name = file.relative_to(folder_of(source)).with_suffix("").as_posix()
        with builder.attempt(file.name):
            tiers, links = read_eaf(file)
            unseen -= {each.name for each in tiers}
            gloss_tiers = _named(tiers, gloss_tier) if gloss_tier else []
            text_tiers = _text_tiers(file, tiers, tier, gloss_tiers, participant)
            finder = finder_in(file.parent)
            path, origin_ms = _choose_video(file, finder, links, video, builder.notes)
            for text_tier in text_tiers:
                for start_ms, end_ms, text, gloss in _sentences(text_tier, gloss_tiers):
                    with builder.attempt(f"{file.name}, {text_tier.name} at {start_ms / 1000} s"):
                        span = video_span_s(start_ms, end_ms, origin_ms)
                        clip = Source(path, *checked_span(*span), crop=crop)
                        who = signer or text_tier.participant or None
                        id_ = span_id(f"{name}/{text_tier.name}", clip)
                        builder.add(Clip(id_, clip, text, gloss, who))
    if unseen and builder.clips:
        raise UsageError(
            f"There is no tier {', '.join(sorted(unseen))} in {source}. Check the name."
        )


def _names(given: Sequence[str]) -> list[str]:
    return [clean(name) for name in ([given] if isinstance(given, str) else given)]


def _named(tiers: list[Tier], names: Sequence[str]) -> list[Tier]:
    if found := [tier for tier in tiers if tier.name in names]:
        return found
    raise ValueError(f"it has no tier {' or '.join(names)}. Its tiers are:{listing(tiers)}")


def _text_tiers(
    file: Path,
    tiers: list[Tier],
    names: Sequence[str],
    gloss_tiers: list[Tier],
    participant: str | None,
) -> list[Tier]:
    candidates = [
        tier
        for tier in (_named(tiers, names) if names else tiers)
        if tier.annotations
        and tier not in gloss_tiers
        and (participant is None or tier.participant == clean(participant))
    ]
    if not candidates:
        whose = f" of {participant}" if participant else ""
        raise ValueError(f"no such tier{whose} has annotations. These have:{listing(tiers)}")
    if len(candidates) > 1 and not names:
        raise UsageError(
            f"{file} has several tiers. Choose the translation with --tier, and any glosses with "
            f"--gloss-tier:{listing(candidates)}"
        )
    # All clips of a file get the same picture, in which only one person is tracked.
    if len(people := sorted({tier.participant for tier in candidates} - {""})) > 1:
        raise UsageError(
            f"These tiers of {file} belong to {' and '.join(people)}. Import one person at a time "
            "with --participant, and give their part of the picture with --video or --crop."
        )
    return candidates


def _sentences(tier: Tier, gloss_tiers: list[Tier]) -> Iterator[tuple[int, int, str, str]]:
    """Each span with its text and the glosses whose middle lies in it."""
    theirs = [t for t in gloss_tiers if len({t.participant, tier.participant} - {""}) <= 1]
    glosses = _merge_hands(theirs)
    for (start_ms, end_ms), parts in groupby(tier.annotations, lambda a: (a.start_ms, a.end_ms)):
        inside = (g.value for g in glosses if start_ms <= (g.start_ms + g.end_ms) / 2 < end_ms)
        gloss = " ".join(value.replace(" ", "_") for value in inside)
        yield start_ms, end_ms, " ".join(part.value for part in parts), gloss


def _merge_hands(tiers: list[Tier]) -> list[Annotation]:
    """The glosses in order. A two-handed sign that stands on both hands' tiers counts once."""
    merged: list[Annotation] = []
    latest: dict[str, tuple[Annotation, str]] = {}
    for gloss, name in sorted((gloss, tier.name) for tier in tiers for gloss in tier.annotations):
        earlier, earlier_name = latest.get(gloss.value, (gloss, name))
        if earlier_name == name or earlier.end_ms <= gloss.start_ms:
            merged.append(gloss)
            latest[gloss.value] = (gloss, name)
    return merged


def _choose_video(
    file: Path, finder: MediaFinder, links: list[Link], wanted: str | Path | None, notes: list[str]
) -> tuple[Path, int]:
    """The video and its time origin. `wanted` is a file, or a part of a linked video's name."""
    videos = {_locate(finder, link): link.origin_ms for link in links}
    names = ", ".join(path.name for path in videos) or "none"
    if wanted and Path(wanted).is_file():
        return Path(wanted).resolve(), origin_of(Path(wanted), links)
    if wanted:
        videos = {path: ms for path, ms in videos.items() if clean(str(wanted)) in clean(path.name)}
    elif not any(path.exists() for path in videos) and len(set(videos.values())) <= 1:
        origin_ms = next(iter(videos.values()), 0)
        videos |= dict.fromkeys(finder.videos_named(file.stem)[:1], origin_ms)
    present = [path for path in videos if path.exists()]
    if not videos:
        raise ValueError(f"name its video with --video (it links {names})")
    if len(present) > 1:
        raise UsageError(f"{file} links several videos ({names}). Choose one with --video.")
    path = (present or list(videos))[0]
    if len(links) > 1 and not wanted:
        notes.append(f"{file.name} links {names}. Its rows use {path.name}; --video picks another.")
    return path, videos[path]


def _locate(finder: MediaFinder, link: Link) -> Path:
    """Where the link points on this machine, or else the same name beside the ELAN file."""
    paths = []
    for url in map(posix, link.urls):
        # The slash before a drive letter belongs to the URL. Other hosts are not visited.
        path = re.sub(r"^file:(//(localhost)?(?=/))?(/(?=[A-Za-z]:))?", "", url)
        if not re.match(r"[A-Za-z][\w+.-]+:|//", path):
            paths += [path, unquote(path)]
    found = [finder.find(path) for path in [*paths, *link.names()]]
    return next((path for path in found if path.exists()), finder.find(link.names()[0]))
