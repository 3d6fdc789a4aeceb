"""Clips as people collect them: a folder for each sentence or sign."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signloom.corpus.clip import Clip
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.paths import NOT_UTF8, VIDEO_SUFFIXES
from signloom.corpus.row import SPLIT_NAMES, parse_split
from signloom.errors import SignloomError, UsageError
from signloom.media.folder import PICTURE_SUFFIXES
from signloom.media.source import Source
from signloom.pose import array_files
from signloom.pose.openpose import frame_number
from signloom.progress import counted
from signloom.text.normalise import clean
from signloom.text.reading import read_text

CLIP_SUFFIXES = (".pose", *array_files.SUFFIXES, *VIDEO_SUFFIXES)
"""Of two files with one name, the one that comes earlier here is taken."""
SENTENCE_FILES = ("text.txt", "sentence.txt")
FIELDS = ("text", "gloss", "signer", "split")

_JUNK = re.compile(r"\..*|~\$.*|__MACOSX|@eaDir|thumbs\.db|desktop\.ini|thumbnails", re.IGNORECASE)
_NUMBERED_PERSON = re.compile(
    r"(?<![^\W_])(?:signer|user|participant|subject|person|speaker|p|s)[-_ ]?\d+", re.IGNORECASE
)
# What people call a take, and what cameras and messengers put in a file's name.
_TAKE_WORDS = (
    r"(?:take|clip|video|rec|recording|sample|frame|image|pose|keypoint|landmark|feature)s?|rep|seq"
    r"|sequence|session|trial|try|data|dataset|raw|final|new|old|trim|trimmed|cropped|mirrored|rgb"
    r"|colou?r|camera|webcam|front|side|left|right|fast|slow|(?:cam|day|t|v)(?=\d)"
    r"|near|far|top|close|closeup|wide|movie|capture|file|untitled"
)
_CAMERA_WORDS = (
    "img|vid|mvi|mov|dsc[fn]?|pxl|gopr|g[xh]|win|pro|wa|whatsapp|signal|screen|at|on|[ap]m"
)
_TAKE_WORD = re.compile(rf"(?:{_TAKE_WORDS})?\d*", re.IGNORECASE)
_NO_NAME = re.compile(rf"(?:{_TAKE_WORDS}|{_CAMERA_WORDS}|copy)?\d*", re.IGNORECASE)
_WORD_BREAK = r"[-_\s.,()]+"


@dataclass
class _Take:
    path: Path
    folders: list[str]
    """The folders above it, less the outer ones already read as split, signer or wrapper."""
    stem: str
    label: str = ""
    home: Path | None = None
    """The folder that the label names."""
    gloss: str = ""
    signer: str | None = None
    split: str = ""

    @property
    def outermost(self) -> Path:
        return self.path.parents[len(self.folders) - 1]


def read(
    source: Path,
    builder: CorpusBuilder,
    *,
    pattern: str | None = None,
    glosses: bool = False,
    signer: str | None = None,
    layout: str | None = None,
    fps: float | None = None,
) -> None:
    """`pattern` spells out the paths, such as "{signer}/{text}/*". `glosses`: names are glosses."""
    if not source.is_dir():
        raise UsageError(f"{source} is a file. Name the folder that holds a folder for each sign.")
    strays: Counter[str] = Counter()
    takes = [_take(source, path) for path in _clips_in(source, set(), strays, builder)]
    if not takes:
        raise SignloomError(f"{source} holds no videos, pose files or folders of frames.")
    if pattern:
        takes = _by_pattern(takes, pattern, builder)
    else:
        takes = _by_convention(takes, source, builder)
    builder.glosses_only = glosses or not any(take.label for take in takes)
    labels = _tidy_labels({take.label for take in takes}, glosses)
    written: dict[Path | None, str] = {
        home: _sentence_in(home) for home in {take.home for take in takes} if home
    }
    for take in takes:
        id_ = take.path.relative_to(source).as_posix()
        with builder.attempt(ascii(id_) if NOT_UTF8.search(id_) else id_):
            label = written.get(take.home) or labels[take.label]
            text, gloss = ("", label or take.gloss) if glosses else (label, take.gloss)
            clip, split = Source(take.path, fps=fps, layout=layout), parse_split(take.split)
            builder.add(Clip(id_, clip, text, gloss, signer or take.signer, split))
    builder.notes += _account(list(builder.clips.values()), strays)


def _take(source: Path, path: Path) -> _Take:
    *folders, name = map(clean, path.relative_to(source).parts)
    return _Take(path, folders, name if path.is_dir() else name.rpartition(".")[0])


def _clips_in(
    folder: Path, above: set[Path], strays: Counter[str], builder: CorpusBuilder
) -> Iterator[Path]:
    """Files and folders of frames, in order. `above` keeps links from leading in a circle."""
    try:
        entries = [entry for entry in os.scandir(folder) if not _JUNK.fullmatch(entry.name)]
    except OSError as error:
        builder.problems.append(f"Cannot read {folder}: {error.strerror}.")
        return
    inner = sorted((Path(entry) for entry in entries if entry.is_dir()), key=_natural)
    names = [entry.name for entry in entries if not entry.is_dir()]
    if above and not inner and _holds_frames(folder, names):
        yield folder
        return
    clips: dict[str, Path] = {}
    for path in sorted((folder / name for name in names), key=_preference):
        if path.suffix.lower() in CLIP_SUFFIXES:
            # Two videos of one name are two takes. Points beside a video came from it.
            twin = clips.get(stem := path.stem.removesuffix(".mp4"))
            is_take = twin and twin.suffix.lower() in VIDEO_SUFFIXES
            clips.setdefault(path.name if is_take else stem, path)
        elif path.name.lower() not in SENTENCE_FILES:
            strays[path.suffix.lower() or path.name] += 1
    if above and not clips and not inner:
        builder.notes.append(f"{folder} holds no clip.")
    yield from sorted(clips.values(), key=_natural)
    above = above | {folder.resolve()}
    for path in inner:
        if path.resolve() not in above:
            found = _clips_in(path, above, strays, builder)
            yield from (clip for clip in found if clip != path or path.name not in clips)


def _preference(path: Path) -> int:
    return (*CLIP_SUFFIXES, path.suffix.lower()).index(path.suffix.lower())


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)


def _holds_frames(folder: Path, names: list[str]) -> bool:
    clips = sorted(name for name in names if name.lower().endswith(CLIP_SUFFIXES))
    # 1.json beside 1.mp4 describes that clip, and is not a frame of OpenPose's.
    if sum(frame_number(name) is not None for name in names) > len(clips):
        return True
    if not clips:
        return sum(name.lower().endswith(PICTURE_SUFFIXES) for name in names) > 1
    if len(clips) > 1 and all(name.lower().endswith(".npy") for name in clips):
        with suppress(ValueError, OSError, EOFError):
            shape = np.lib.format.open_memmap(folder / clips[0], "r").shape
            return len(shape) == 1 or (len(shape) == 2 and shape[1] <= 4)
    return False


def _by_pattern(takes: list[_Take], pattern: str, builder: CorpusBuilder) -> list[_Take]:
    regex, matched = _compile(pattern), []
    for take in takes:
        name = "/".join([*take.folders, take.stem])
        if not (match := regex.fullmatch(name) or regex.fullmatch(name + take.path.suffix)):
            builder.problems.append(f"{name}{take.path.suffix} does not fit the pattern {pattern}")
            continue
        fields = defaultdict(str, match.groupdict())
        take.label, take.gloss = fields["text"], fields["gloss"]
        take.signer, take.split = fields["signer"] or None, fields["split"]
        if "{text}" in (levels := pattern.split("/"))[:-1]:
            take.home = take.path.parents[len(levels) - levels.index("{text}") - 2]
        matched.append(take)
    return matched


def _compile(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"(\{\w*\}|\*)", clean(pattern))
    fields = [part[1:-1] for part in parts[1::2] if part != "*"]
    if set(fields) - set(FIELDS) or len(set(fields)) < len(fields) or not {*FIELDS[:2]} & {*fields}:
        raise UsageError(
            "--pattern holds {text} or {gloss}, and may hold {signer}, {split} and *, "
            'such as "{signer}/{text}/*".'
        )
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = ("[^/]*" if each == "*" else f"(?P<{each[1:-1]}>[^/]+?)" for each in parts[1::2])
    return re.compile("".join(parts))


def _by_convention(takes: list[_Take], source: Path, builder: CorpusBuilder) -> list[_Take]:
    """[split/]sentence/[signer/]clip, or signer/sentence/clip where the names say so."""
    for take in takes:
        if not take.folders and take.path.is_dir():
            builder.problems.append(
                f"{take.path.name} holds one take's frames, or single photos. Give each take a "
                'folder inside it, or add --pattern "{text}"'
            )
        elif not take.folders:
            builder.problems.append(
                f"{take.path.name} is in no folder that names its sentence. For a sentence in "
                'the name, add a --pattern such as "{text}_{signer}_*"'
            )
    takes = [take for take in takes if take.folders]
    while takes and all(take.folders[1:] for take in takes) and not _is_spelt_out(takes[0]):
        first, second = ({take.folders[level] for take in takes} for level in (0, 1))
        is_deep = all(take.folders[2:] for take in takes)
        only_wraps = len(first) == 1 and (
            is_deep or first == {source.name} or _names_a_take(*first)
        )
        if {name.lower() for name in first} <= SPLIT_NAMES.keys():
            field = "split"
        elif _are_people(first, second):
            field = "signer"
        elif only_wraps:
            field = None
        else:
            break
        for take in takes:
            name = take.folders.pop(0)
            if field:
                setattr(take, field, name)
    for take in takes:
        take.home = take.outermost
        take.label, *below = take.folders
        for name in below:
            if name.lower() in SPLIT_NAMES:
                take.split = name
            elif not take.signer and (
                name.isdecimal() or not _names_a_take(_without(take.label, name))
            ):
                take.signer = name
    _signers_from_names(takes)
    if takes and not _is_spelt_out(takes[0]):
        _refuse_if_unclear(takes, source)
    return takes


def _is_spelt_out(take: _Take) -> bool:
    """Whether a file gives the sentence. Its folder may then have any name, even P01."""
    return bool(_sentence_in(take.outermost))


def _refuse_if_unclear(takes: list[_Take], source: Path) -> None:
    """Folders of people or of topics would train a model to say their names."""
    labels = {take.label for take in takes}
    pairs = {(take.signer, take.label) for take in takes if take.signer}
    signers = {signer for signer, _ in pairs if not _NUMBERED_PERSON.fullmatch(signer)}
    many_signers = len(signers) >= 10 and len(signers) > 3 * len(labels)
    none_recurs = len(signers) == len(pairs) >= 6 and len(labels) > 1
    if many_signers or none_recurs or _are_numbered_people(labels):
        example = takes[0].path.relative_to(source).as_posix()
        raise UsageError(
            f"In {example}, it is unclear whether {takes[0].label} is the sentence. Say what the "
            'names mean with --pattern, such as "{text}/{signer}/*", "{signer}/{text}/*", '
            '"{signer}/{text}" or "*/{text}/*".'
        )


def _are_numbered_people(names: set[str]) -> bool:
    # S01 could number a sentence as well as a signer.
    people = [name for name in names if not re.fullmatch(r"[sS].?\d+", name)]
    return bool(names) and sum(bool(_NUMBERED_PERSON.fullmatch(n)) for n in people) == len(names)


def _are_people(first: set[str], second: set[str]) -> bool:
    """Whether the outer folders are the signers, and the inner ones the sentences."""

    def sentences(names: set[str]) -> int:
        return sum(bool(re.search(r"[?!。？！]|[ _].+[ _].+[ _]", name)) for name in names)

    if _are_numbered_people(first):
        return not _are_numbered_people(second)
    return not sentences(first) and 2 * sentences(second) >= len(second)


def _names_a_take(name: str) -> bool:
    return all(map(_TAKE_WORD.fullmatch, re.split(_WORD_BREAK, name)))


def _signers_from_names(takes: list[_Take]) -> None:
    """A part of the file names is the signer if it comes back under other sentences."""
    unknown = [take for take in takes if not take.signer]
    labels = _tidy_labels({take.label for take in takes}, glosses=False)
    rests = [_without(labels[take.label], take.stem) for take in unknown]
    # Where underscores part the fields, a name can have a hyphen or a space in it.
    field_break = "_| - " if any("_" in take.stem for take in unknown) else _WORD_BREAK
    for names in (
        *([_numbered_person(rest, nth) for rest in rests] for nth in (0, 1)),
        [_first_name(rest, field_break) for rest in rests],
    ):
        signed = defaultdict(set)
        for take, name in [*zip(unknown, names, strict=True), *((t, t.signer) for t in takes)]:
            signed[(name or "").casefold()].add(take.label)
        recurring = [n for n in names if n and len(signed[n.casefold()]) >= min(2, len(labels))]
        if 2 * len(recurring) > len(names):
            for take, name in zip(unknown, names, strict=True):
                take.signer = name
            return


def _without(label: str, stem: str) -> str:
    words = "[-_ ]*".join(map(re.escape, filter(None, re.split(rf"{_WORD_BREAK}|[?!]", label))))
    return re.sub(rf"(?i)(?<![^\W\d_]){words}[?!]?(?![^\W\d_])", "_", stem, count=1)


def _numbered_person(stem: str, nth: int) -> str | None:
    """The `nth` name such as p3. Both of s01_p3 are tried, as either may number the sentence."""
    found = _NUMBERED_PERSON.findall(stem)
    return found[nth] if found[nth:] else None


def _first_name(stem: str, field_break: str) -> str | None:
    for field in re.split(field_break, stem):
        words = [word for word in re.split(_WORD_BREAK, field) if not _NO_NAME.fullmatch(word)]
        if words and (start := field.find(words[0])) >= 0:
            end = field.rfind(words[-1]) + len(words[-1])
            return field[start:end].rstrip("0123456789") or None
    return None


def _tidy_labels(names: set[str], glosses: bool) -> dict[str, str]:
    """`03_thank_you` is "thank you", if all are numbered. A gloss keeps its underscores."""
    numbering = re.compile(r"\d+[-_.) ]+(?=\D)")
    tidy = {name: name[match.end() :] for name in names if (match := numbering.match(name))}
    if len(set(tidy.values())) < max(len(names), 2):
        tidy = {name: name for name in names}
    return tidy if glosses else {name: text.replace("_", " ") for name, text in tidy.items()}


def _sentence_in(folder: Path) -> str:
    """A file can hold what a folder's name cannot, such as a question mark on Windows."""
    files = (path for path in sorted(folder.iterdir()) if path.name.lower() in SENTENCE_FILES)
    return next((clean(read_text(path)) for path in files), "")


def _account(clips: list[Clip], strays: Counter[str]) -> Iterator[str]:
    """How the names were understood, for the user to check."""
    labels = dict.fromkeys(clip.label for clip in clips)
    signers = dict.fromkeys(clip.signer for clip in clips if clip.signer)
    yield f"{counted(len(labels), 'label')}: {_some(labels)}."
    if signers:
        yield f"{counted(len(signers), 'signer')}: {_some(signers)}."
    if unnamed := sum(clip.signer is None for clip in clips):
        yield f"No signer is named for {counted(unnamed, 'clip')}."
    yield 'If the names mean something else, give a --pattern such as "{signer}/{text}/*".'
    if strays:
        yield f"Passed over {counted(strays.total(), 'other file')} ({_some(strays)})."


def _some(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:6]) + (", …" if names[6:] else "")
