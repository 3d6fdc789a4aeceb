"""CSL-Daily (Zhou et al. 2021): Chinese Sign Language."""

from collections import Counter
from pathlib import Path

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.importers import records
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.pickles import read_pickle
from signloom.corpus.importers.search import TABLE_SUFFIX, folder_of, nearest, nearest_named
from signloom.corpus.row import parse_split
from signloom.errors import SignloomError
from signloom.media.source import Source
from signloom.text.tables import read_rows

FPS = 30.0
LABELS = r"csl2020ct.*\.pkl"
MISNAMED = {"S000005_P0004_T00": "S000007_P0003_T00"}
"""A clip that split_1.txt calls by another name than the labels do."""


def read(source: Path, builder: CorpusBuilder, *, media: str | Path | None = None) -> None:
    """`media` is the folder that holds a folder of frames, or a file, for each clip."""
    folder = folder_of(source)
    is_labels = source.is_file() and not source.name.startswith("split")
    found = [source] if is_labels else nearest(folder, LABELS)
    found = found or nearest(folder, "video_map" + TABLE_SUFFIX)
    if not found:
        raise SignloomError(f"{source} holds neither csl2020ct_v2.pkl nor video_map.txt.")
    if not (split_tables := nearest(folder, "split_1" + TABLE_SUFFIX)):
        raise SignloomError(f"{folder} holds no split_1.txt, which has the official split.")
    builder.files = [labels, split_table] = [found[-1], split_tables[0]]
    splits = _read_splits(split_table, builder)
    labelled = _read_labels(labels, builder)
    names = {str(record.get("name")) for _, record in labelled}
    for wrong, right in MISNAMED.items():
        if wrong in splits.keys() - names and right in names - splits.keys():
            splits[right] = splits.pop(wrong)
    root = labels.parent.parent if labels.parent.name == "sentence_label" else folder
    footage = _footage(Path(media).resolve() if media else root, set(splits), builder)
    expected = Path(media).resolve() if media else root / "sentence" / "frames_512x512"
    for place, record in labelled:
        with builder.attempt(f"{labels.name}, {place}"):
            if (name := records.words(record, "name")) not in splits:
                raise ValueError(f"{name} is not in {split_table.name}")
            split, path = splits.pop(name), footage.get(name, expected / name)
            text = records.words(record, "label_char", "") or records.words(
                record, "label_word", ""
            )
            signer = records.words(record, "signer") or records.signer_in(name)
            gloss = records.words(record, "label_gloss")
            builder.add(Clip(name, Source(path, fps=FPS), text, gloss, signer, split))
    builder.problems += (f"{split_table.name}: {name} is not in {labels.name}" for name in splits)


def _read_splits(table: Path, builder: CorpusBuilder) -> dict[str, SplitName]:
    splits = {}
    for row in read_rows(table, ("name", "split")):
        with builder.attempt(f"{table.name}, line {row.line}"):
            cells = row.checked()
            if not (split := parse_split(cells["split"])):
                raise ValueError(f"{cells['name']} has no split")
            splits[cells["name"]] = split
    return splits


def _read_labels(path: Path, builder: CorpusBuilder) -> list[tuple[str, records.Record]]:
    if path.suffix.lower() == ".pkl":
        content = read_pickle(path)
        if not isinstance(content, dict) or "info" not in content:
            raise SignloomError(f"{path} has no 'info', the list of CSL-Daily's clips.")
        clips = records.records_in(path, content["info"])
        return [(f"clip {number}", clip) for number, clip in enumerate(clips, 1)]
    labels = []
    for row in read_rows(path, ("name", "gloss", "char")):
        with builder.attempt(f"{path.name}, line {row.line}"):
            cells = row.checked()
            record = {"label_gloss": cells["gloss"], "label_char": cells["char"].split()}
            labels.append((f"line {row.line}", record | {"name": cells["name"]}))
    return labels


def _footage(root: Path, names: set[str], builder: CorpusBuilder) -> dict[str, Path]:
    """The clips in the fullest folder, as copies of another size may lie beside it."""
    found = nearest_named(root, names)
    homes = Counter(path.parent for path in found)
    if len({path.stem for path in found}) < len(found) and len(homes) > 1:
        [(home, _)] = homes.most_common(1)
        found = [path for path in found if path.parent == home]
        builder.notes.append(f"The rows use the clips in {home}; --media picks another folder.")
    return {path.stem: path for path in found}
