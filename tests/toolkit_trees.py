"""Small corpora in the files of other toolkits, as those toolkits' loaders read them.

The signing is generated. Each builder fills `root` and returns it.
"""

import csv
import gzip
import pickle
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from signloom.corpus.synthetic import Sentence, make_signer, perform
from signloom.pose import skeleton
from signloom.pose.layouts import LAYOUTS
from signloom.pose.pose_file import write_pose

SENTENCES = {
    "CAT BALL WANT": "猫想要球。",
    "DOG CUP WANT": "狗想要杯子。",
    "BIRD CUP WANT": "鸟要杯子吗？",
}


class Take(NamedTuple):
    name: str
    signer: int
    gloss: str
    text: str
    split: str


TAKES = [
    Take(f"S{number:06}_P{signer:04}_T00", signer, gloss, text, split)
    for signer, split in enumerate(("train", "train", "dev", "test"))
    for number, (gloss, text) in enumerate(SENTENCES.items())
]
SPLITS = {split: [t for t in TAKES if t.split == split] for split in ("train", "dev", "test")}


@cache
def track(take):
    return perform(Sentence(take.gloss), make_signer(take.signer + 1))


def wholebody(take):
    """(frames, 133, x y score) in the pixels of a 512 by 512 picture."""
    points = track(take).points
    values = np.zeros((len(points), 133, 3), np.float32)
    for column, name in enumerate(LAYOUTS["coco-wholebody-133"].names):
        if name in skeleton.INDEX and np.isfinite(points[:, skeleton.INDEX[name]]).all():
            values[:, column, :2], values[:, column, 2] = points[:, skeleton.INDEX[name]], 0.9
    return values


def features(take):
    return np.random.default_rng(TAKES.index(take)).normal(size=(20, 32)).astype(np.float32)


def dump(path, content, opener=open):
    path.parent.mkdir(parents=True, exist_ok=True)
    with opener(path, "wb") as file:
        pickle.dump(content, file)
    return path


def labels(take):
    return {"name": take.name, "gloss": take.gloss, "text": take.text}


def signjoey(root):
    for split, takes in SPLITS.items():
        clips = [labels(t) | {"signer": t.signer, "sign": torch.tensor(features(t))} for t in takes]
        dump(root / f"phoenix14t.pami0.{split}", clips, gzip.open)
    return root


def mska(root):
    for split, takes in SPLITS.items():
        points = {take: torch.tensor(wholebody(take)) for take in takes}
        clips = {
            t.name: labels(t) | {"keypoint": values, "num_frames": len(values)}
            for t, values in points.items()
        }
        dump(root / "data" / "CSL-Daily" / f"CSL-Daily.{split}", clips)
    dump(root / "data" / "CSL-Daily" / "gloss2ids.pkl", {"CAT": 1})
    return root


def rtmpose(take):
    values = wholebody(take)[:, None]
    return {"keypoints": list(values[..., :2] / np.float64(512)), "scores": list(values[..., 2])}


def unisign(root):
    for split, takes in SPLITS.items():
        clips = {
            t.name: labels(t) | {"gloss": t.gloss.split(), "video_path": f"{t.name}.mp4"}
            for t in takes
        }
        dump(root / "data" / "CSL_Daily" / f"labels.{split}", clips, gzip.open)
        dump(root / "data" / "OpenASL" / f"labels.{split}", clips, gzip.open)
    for take in TAKES:
        dump(root / "dataset" / "CSL_Daily" / "pose_format" / f"{take.name}.pkl", rtmpose(take))
    return root


def write_rows(path, rows, separator):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


def csl_daily(root, write_clip=lambda path, take: write_pose_of(take, path.with_suffix(".pose"))):
    info = [
        {"name": t.name, "label_gloss": t.gloss.split(), "label_char": list(t.text)}
        | {"label_word": [t.text[:-1], t.text[-1]], "signer": t.signer, "length": 20, "time": 0}
        for t in TAKES
    ]
    folder = root / "sentence_label"
    dump(folder / "csl2020ct_v2.pkl", {"info": info, "gloss_map": ["CAT"]})
    write_rows(
        folder / "split_1.txt", [("name", "split"), *((t.name, t.split) for t in TAKES)], "|"
    )
    rows = [(n, t.name, 20, t.gloss, " ".join(t.text), t.text, "n") for n, t in enumerate(TAKES)]
    header = ("index", "name", "length", "gloss", "char", "word", "postag")
    write_rows(folder / "video_map.txt", [header, *rows], "|")
    for take in TAKES:
        write_clip(root / "sentence" / "frames_512x512" / take.name, take)
    return root


def write_pose_of(take, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_pose(path, track(take), (512, 512))


HUGS_HEADER = ("signal", "signal_start", "signal_end", "encoder_prompt", "decoder_prompt", "output")


def multimodalhugs(root):
    """The tables hold the paths of the cluster on which they were made."""
    for split, takes in SPLITS.items():
        rows = [(f"/cluster/poses/{t.name}.pose", 0, 0, "__csl__", "__zh__", t.text) for t in takes]
        name = f"corpus.{split.replace('dev', 'validation')}.tsv"
        write_rows(root / name, [HUGS_HEADER, *rows], "\t")
    for take in TAKES:
        write_pose_of(take, root / "poses" / f"{take.name}.pose")
    return root


def folders(root):
    for take in TAKES:
        write_pose_of(take, root / take.text / f"signer{take.signer}" / "1.pose")
    return root
