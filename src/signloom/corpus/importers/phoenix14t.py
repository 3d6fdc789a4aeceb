"""RWTH-PHOENIX-Weather 2014T (Camgoz et al. 2018): German Sign Language."""

from functools import partial
from pathlib import Path

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.search import TABLE_SUFFIX, annotation_files, folder_of, nearest
from signloom.corpus.row import split_in_name
from signloom.media.source import Source
from signloom.text.tables import read_rows

FPS = 25.0
FRAMES = "fullFrame-210x260px"
# This leaves out train-complex-annotation, which glosses the training clips a second time.
TABLES = r"PHOENIX-2014-T\.(train|dev|test)\.corpus" + TABLE_SUFFIX


def read(source: Path, builder: CorpusBuilder) -> None:
    builder.files = annotation_files(source, TABLES, "PHOENIX-2014-T.train.corpus.csv")
    frames = _frames_folder(source, builder.files[0])
    for table in builder.files:
        rows = read_rows(table, ("name", "speaker", "orth", "translation"))
        builder.add_rows(table, rows, partial(_clip, frames, split_in_name(table.name)))


def _frames_folder(source: Path, table: Path) -> Path:
    roots = [folder.parent for folder in table.parents[:2] if folder.name == "annotations"]
    root = roots[0] if roots else folder_of(source)
    return next(iter(nearest(root, FRAMES)), root / "features" / FRAMES)


def _clip(frames: Path, split: SplitName | None, row: dict[str, str]) -> Clip:
    folder = frames / (split or "") / row["name"]
    # The tables say <name>/1/*.png, but in some copies the frames lie directly in <name>.
    if (folder / "1").is_dir():
        folder /= "1"
    source = Source(folder, fps=FPS)
    return Clip(row["name"], source, row["translation"], row["orth"], row["speaker"] or None, split)
