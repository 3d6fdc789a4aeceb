"""The importers, on the tests' files with their rows repeated. Most rows have no media."""

import gzip

import publisher_trees
import pysubs2
import toolkit_trees
import torch
from corpus.test_elan import write_eaf
from measure import verb

PART_OF_EACH_ID = {"phoenix14t": "heute-", "gsl": "_rep", "lsat": "noticias-", "how2sign": "c3d"}


def run(inputs):
    writers = dict.fromkeys(PART_OF_EACH_ID, _tree)
    writers |= {"folders": _folders, "signjoey": _signjoey, "elan": _elan, "subtitles": _subtitles}
    for kind, write in writers.items():
        for clips in inputs.sizes(400):
            root = inputs.folder / f"{kind}-{clips}"
            root.mkdir()
            write(root, kind, clips)
            options = {"tier": ["English"]} if kind == "elan" else {}
            options["output"] = root.with_name(f"{root.name}-imported") / "clips.csv"
            verb(f"`import {kind}`", f"{clips} clips", "import_corpus", kind, root, **options)


def _tree(root, kind, clips):
    getattr(publisher_trees, kind)(root)
    part, copies = PART_OF_EACH_ID[kind], range(clips // len(publisher_trees.SPLITS))
    for file in root.rglob("*.csv"):
        lines = file.read_text("utf-8").splitlines()
        heading, rows = ([x for x in lines if (part in x) == is_row] for is_row in (False, True))
        repeated = [row.replace(part, f"{part}{copy or ''}") for copy in copies for row in rows]
        publisher_trees.write_lines(file, heading + repeated)


def _folders(root, kind, clips):
    for number in range(clips):
        file = root / f"line {number % 20} of the list" / f"signer{number % 3}_take{number}.mp4"
        file.parent.mkdir(exist_ok=True)
        file.write_text(str(number))


def _signjoey(root, kind, clips):
    """It stands for the importers that copy arrays out of pickles."""
    labels = {"signer": "a", "gloss": "RAIN", "text": "it rains"}
    records = [labels | {"name": str(n), "sign": torch.rand(10, 256)} for n in range(clips)]
    toolkit_trees.dump(root / "phoenix14t.pami0.train", records, gzip.open)


def _elan(root, kind, clips):
    """Each file has two sentences."""
    for number in range(clips // 2):
        write_eaf(root / f"{number}.eaf", media=f'<MEDIA_DESCRIPTOR MEDIA_URL="{number}.mp4"/>')


def _subtitles(root, kind, clips):
    cues = pysubs2.SSAFile()
    cues += (pysubs2.SSAEvent(3000 * n, 3000 * n + 2000, text=f"Line {n}.") for n in range(clips))
    cues.save(root / "talk.srt")
