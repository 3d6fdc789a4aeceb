"""The continuous GSL corpus (Adaloglou et al. 2020): Greek Sign Language."""

import re
from functools import partial
from pathlib import Path

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.search import TABLE_SUFFIX, annotation_files, folder_of, nearest
from signloom.corpus.paths import posix
from signloom.corpus.row import split_in_name
from signloom.errors import SignloomError
from signloom.media.source import Source
from signloom.text.tables import read_unnamed_rows

FPS = 30.0
INDEPENDENT = r"gsl_split_SI_(train|dev|test)" + TABLE_SUFFIX
DEPENDENT = r"GSL-SD-(train|val|test)" + TABLE_SUFFIX
RECORDING = r"(?P<scenario>[a-z]+\d+)_(?P<signer>signer\d+)_rep\d+_sentences"
# The signer-dependent files leave out the scenario's folder.
CLIP = re.compile(rf"(?:.*/)?(?P<id>(?P<recording>{RECORDING})/(?P<sentence>\w+))/?")


def read(
    source: Path,
    builder: CorpusBuilder,
    *,
    translations: str | Path | None = None,
    signer_dependent: bool = False,
) -> None:
    if signer_dependent:
        tables = annotation_files(source, DEPENDENT, "GSL-SD-train.txt")
    else:
        example = "gsl_split_SI_train.csv (for GSL-SD-train.txt, add --signer-dependent)"
        tables = annotation_files(source, INDEPENDENT, example)
    root = folder_of(source)
    translations = Path(translations or _find_translations(root))
    builder.files = [*tables, translations]
    texts = _read_texts(translations, builder)
    recordings = {path.name: path for path in nearest(root, RECORDING, skip="(?i).*depth.*")}
    for table in tables:
        to_clip = partial(_clip, root, recordings, texts, split_in_name(table.name))
        builder.add_rows(table, read_unnamed_rows(table, ("path", "gloss")), to_clip)


def _find_translations(root: Path) -> Path:
    found = nearest(root, r".*(annotation|translation).*" + TABLE_SUFFIX, skip=RECORDING)
    if len(found) != 1:
        raise SignloomError(
            "GSL's translations come in a file of their own, with rows id|text|gloss. "
            f"{root} holds {len(found)} files named like annotations.csv; "
            "name the right one with --translations."
        )
    return found[0]


def _read_texts(table: Path, builder: CorpusBuilder) -> dict[str, str]:
    texts = {}
    for row in read_unnamed_rows(table, ("id", "text", "gloss")):
        with builder.attempt(f"{table.name}, line {row.line}"):
            cells = row.checked()
            texts[_parse(cells["id"])["id"]] = cells["text"]
    return texts


def _parse(path: str) -> re.Match[str]:
    if match := CLIP.fullmatch(posix(path)):
        return match
    raise ValueError(f"{path!r} is not like police1_signer1_rep1_sentences/sentences0000")


def _clip(
    root: Path,
    recordings: dict[str, Path],
    texts: dict[str, str],
    split: SplitName | None,
    row: dict[str, str],
) -> Clip:
    name = _parse(row["path"])
    folder = recordings.get(name["recording"]) or root / name["scenario"] / name["recording"]
    source = Source(folder / name["sentence"], fps=FPS)
    return Clip(name["id"], source, texts.get(name["id"], ""), row["gloss"], name["signer"], split)
