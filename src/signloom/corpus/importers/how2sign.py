"""How2Sign (Duarte et al. 2021): American Sign Language."""

from functools import partial
from pathlib import Path

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.records import signer_in
from signloom.corpus.importers.search import TABLE_SUFFIX, annotation_files, everywhere, folder_of
from signloom.corpus.row import parse_span, split_in_name
from signloom.media.source import Source
from signloom.progress import counted
from signloom.text.tables import read_rows

TABLES = r"how2sign_realigned_(train|val|test)" + TABLE_SUFFIX
COLUMNS = ("video_name", "sentence_name", "start_realigned", "end_realigned", "sentence")
# These hold millions of files, and OpenPose's drawings under the names of the clips.
FEATURE_FOLDERS = "features|openpose_output|json"


def read(source: Path, builder: CorpusBuilder) -> None:
    builder.files = annotation_files(source, TABLES, "how2sign_realigned_train.csv")
    root = folder_of(source)
    videos = {path.stem: path for path in everywhere(root, r".*\.mp4", skip=FEATURE_FOLDERS)}
    for table in builder.files:
        to_clip = partial(_clip, root, videos, split_in_name(table.name))
        builder.add_rows(table, read_rows(table, COLUMNS), to_clip)
    if ready_cut := sum(clip.source.end_s is None for clip in builder.clips.values()):
        builder.notes.append(
            f"For {counted(ready_cut, 'row')} there is only the ready-cut clip, which was cut at "
            "the older times and may not match its sentence. Add the full videos to cut them anew."
        )


def _clip(
    root: Path, videos: dict[str, Path], split: SplitName | None, row: dict[str, str]
) -> Clip:
    video, name = row["video_name"], row["sentence_name"]
    if video not in videos and name in videos:
        source = Source(videos[name])
    elif row["start_realigned"] and row["end_realigned"]:
        expected = root / "video_level" / (split or "").replace("dev", "val") / "rgb_front"
        path = videos.get(video) or expected / "raw_videos" / f"{video}.mp4"
        source = Source(path, *parse_span(row["start_realigned"], row["end_realigned"]))
    else:
        raise ValueError(f"{name} has no start or no end")
    return Clip(name, source, row["sentence"], signer=signer_in(video), split=split)
