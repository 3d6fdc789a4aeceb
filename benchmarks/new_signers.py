"""How a trained model holds up on new signers: python benchmarks/new_signers.py COPYCAT MODEL TABLE

TABLE is the one that MODEL was trained on. For one of CopyCat's, the folder COPYCAT holds
clips.csv, phrases.txt, and lessons-X.csv, no-pauses-X.csv and no-pauses-X.pose for each signer X.
Any other table gets the rows that need none of those, and stitched-weather's the gloss times too.
"""

import argparse
import csv
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

import signloom
from signloom.corpus.table import read_corpus
from signloom.evaluation.metrics import word_error_rate
from signloom.pose import skeleton
from signloom.pose.loading import load_track, source_info

TRIM_S, TOLERANCE_S = 1 / 3, 0.2


def show(name, flags):
    if flags := list(flags):
        print(f"{name}: {100 * np.mean(flags):.1f}% ({sum(flags)} of {len(flags)})", flush=True)


def read(translator, clips, **options):
    results = translator.translate_sources([clip.source for clip in clips], **options)
    return [result.as_cue() for result in results]


def right(translator, clips):
    return [cue.text == clip.text for cue, clip in zip(read(translator, clips), clips, strict=True)]


def is_marked(cue):
    return cue.doubtful or not cue.text


def sentences_and_doubt(translator, train, test):
    started = time.process_time()
    pairs = list(zip(read(translator, test), test, strict=True))
    print(f"Translating {len(test)} clips: {time.process_time() - started:.2f} CPU-s")
    texts, signs = {c.text for c in train}, {sign for c in train for sign in c.gloss.split()}
    unknown = [cue for cue, clip in pairs if not signs.issuperset(clip.gloss.split())]
    pairs = [(cue, clip) for cue, clip in pairs if signs.issuperset(clip.gloss.split())]
    show("Whole sentences right", (cue.text == c.text for cue, c in pairs))
    show("  of new ones", (cue.text == c.text for cue, c in pairs if c.text not in texts))
    show("Right sentences marked", (is_marked(cue) for cue, c in pairs if cue.text == c.text))
    show("Wrong sentences marked", (is_marked(cue) for cue, c in pairs if cue.text != c.text))
    show("Sentences with a sign that training lacks, marked", map(is_marked, unknown))


def phrases(model, file, test):
    texts = file.read_text("utf-8").splitlines()
    show("Right with --phrases", right(signloom.load(model, phrases=texts), test))
    cues = read(
        signloom.load(model, phrases=texts[::2]), [c for c in test if c.text in texts[1::2]]
    )
    show("  unlisted sentences refused or marked", map(is_marked, cues))


def no_pauses(translator, copycat, signer):
    clips = read_corpus(copycat / f"no-pauses-{signer}.csv").clips
    joined = translator.translate(copycat / f"no-pauses-{signer}.pose").cues
    cut, fluent = (
        word_error_rate([" ".join(cue.text for cue in cues)], [" ".join(c.text for c in clips)])
        for cues in (read(translator, clips), joined)
    )
    print(
        f"No pauses, {signer}: word errors {fluent:.1f} against {cut:.1f} on cut clips; "
        f"{len(joined)} cues for {len(clips)} sentences"
    )


def lessons(model, copycat, signer, test):
    table = copycat / f"lessons-{signer}.csv"
    taught = {clip.text for clip in read_corpus(table).clips}
    own = [c for c in read_corpus(copycat / "clips.csv").clips if c.signer == signer]
    groups = {
        f"{signer}'s other sentences": [clip for clip in own if clip.text not in taught],
        "other signers": [clip for clip in test if clip.signer != signer],
    }
    with tempfile.TemporaryDirectory() as folder:
        signloom.train(table, folder, from_model=model, no_holdout=True)
        for when, each in ("before", model), ("after", folder):
            for name, clips in groups.items():
                wrong = (not flag for flag in right(signloom.load(each), clips))
                show(f"Errors {when} --from {table.name}, {name}", wrong)


def trims_and_mirror(translator, train):
    train = train[:: len(train) // 500 + 1]
    learnt = list(compress(train, right(translator, train)))
    starts = [replace(c, source=replace(c.source, start_s=TRIM_S)) for c in learnt]
    ends = [
        replace(c, source=replace(c.source, end_s=source_info(c.source).duration_s - TRIM_S))
        for c in learnt
    ]
    show("Learnt sentences kept after a trim at the start", right(translator, starts))
    show("Learnt sentences kept after a trim at the end", right(translator, ends))
    kept = []
    for clip in learnt[::8]:
        track = load_track(clip.source, translator.pose_fps)
        track = replace(track, points=track.points[:, skeleton.MIRROR] * np.float32([-1, 1]))
        kept.append(translator.translate_track(track, clip.source).text == clip.text)
    show("Learnt sentences kept in a mirror", kept)


def gloss_times(translator, file, test):
    """Each true boundary between two signs, against the nearest one that was found."""
    signs = defaultdict(list)
    with file.open(encoding="utf-8", newline="") as opened:
        for row in csv.DictReader(opened):
            signs[row["id"]].append((float(row["start_s"]), float(row["end_s"])))
    recalled, precise = [], []
    for cue, clip in zip(read(translator, test, glosses=True), test, strict=True):
        true = np.ravel(signs[clip.id])[1:-1].reshape(-1, 2).mean(1)
        found = np.array([np.inf, *(gloss.start_s for gloss in cue.glosses[1:])])
        recalled += list(abs(true[:, None] - found).min(1) <= TOLERANCE_S)
        precise += list(abs(true[:, None] - found[1:]).min(0, initial=np.inf) <= TOLERANCE_S)
    show(f"True gloss boundaries found within {TOLERANCE_S} s", recalled)
    show(f"Found gloss boundaries within {TOLERANCE_S} s of a true one", precise)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("copycat", "model", "table"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--fps", type=float, help="of arrays that do not state it")
    parser.add_argument("--other-language", type=Path, metavar="TABLE", help="should be marked")
    parser.add_argument("--lessons", nargs="+", default=(), metavar="X", help="teach these signers")
    parser.add_argument("--trims", action="store_true", help="trim and mirror the training clips")
    given = parser.parse_args()
    translator, clips = signloom.load(given.model), read_corpus(given.table, fps=given.fps).clips
    train, test = ([clip for clip in clips if clip.split == part] for part in ("train", "test"))

    sentences_and_doubt(translator, train, test)
    if given.other_language:
        others = read_corpus(given.other_language, fps=given.fps).clips
        cues = read(translator, others[:: len(others) // 200 + 1])
        show("Another sign language, marked", map(is_marked, cues))
    if given.table.parent.samefile(given.copycat):
        phrases(given.model, given.copycat / "phrases.txt", test)
        for signer in sorted({clip.signer for clip in test}):
            no_pauses(translator, given.copycat, signer)
    if (file := given.table.with_name("gloss-times.csv")).exists():
        gloss_times(translator, file, test)
    if given.trims:
        trims_and_mirror(translator, train)
    for signer in given.lessons:
        lessons(given.model, given.copycat, signer, test)


if __name__ == "__main__":
    main()
