"""The verb: what it reads besides single clips, and what it writes."""

import csv
import io
import json
import re
import shlex
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pysubs2
import pytest
from performances import GLOSSES, pause, saved, signed, talk, track_of
from small_runs import TINY

import signloom
from signloom.annotations.eaf import read_eaf
from signloom.annotations.eaf_writing import Sentence as Annotation
from signloom.annotations.eaf_writing import eaf_bytes
from signloom.annotations.subtitles import subtitle_text
from signloom.corpus.synthetic import Sentence
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import UsageError

TEXTS = [Sentence(gloss).text for gloss in GLOSSES]
WALK = Path(__file__).parents[2] / "docs" / "linguist.md"


@pytest.fixture
def recording(tmp_path):
    track, spans = talk(3)
    return saved(track, tmp_path / "talk.pose"), [(round(a, 3), round(b, 3)) for a, b in spans]


def unmarked(texts):
    return [text.removeprefix("(?) ") for text in texts]


def tiers_of(path):
    return {tier.name: tier.annotations for tier in read_eaf(path, keep_empty=True)[0]}


def write_elan(path, annotations, tier):
    document = eaf_bytes(path, [Annotation(*each) for each in annotations], None, None)
    path.write_bytes(document.replace(b'TIER_ID="translation"', f'TIER_ID="{tier}"'.encode()))


def test_captions_that_signloom_did_not_write_are_kept(toy_model, recording, tmp_path):
    captions = tmp_path / "talk.srt"
    captions.write_text("made by hand")
    with pytest.raises(UsageError, match="--overwrite"):
        signloom.translate(toy_model, recording[0], subtitles=captions)
    assert captions.read_text() == "made by hand"
    signloom.translate(toy_model, recording[0], subtitles=captions, overwrite=True)
    signloom.translate(toy_model, recording[0], output=captions)
    assert unmarked(event.text for event in pysubs2.load(str(captions))) == TEXTS


def test_segments_keep_their_times_and_one_that_is_empty_or_past_the_end_is_noted(
    toy_model, recording, tmp_path
):
    path, spans = recording
    marked = [(0, 1.5, "-"), *((*span, "-") for span in spans), (100, 101, "-")]
    (tmp_path / "marks.srt").write_text(subtitle_text(marked, webvtt=False))
    [result] = signloom.translate(toy_model, path, segments=tmp_path / "marks.srt")
    assert [((cue.start_s, cue.end_s), cue.text) for cue in result.cues] == [
        *zip(spans, TEXTS, strict=True)
    ]
    assert "Nobody signs" in result.notes[0] and "past the end" in result.notes[1]
    assert not result.readable


def test_elan_segments_give_a_copy_with_sentences_and_glosses(toy_model, recording, tmp_path):
    (path, spans), marks = recording, tmp_path / "talk.eaf"
    write_elan(marks, [(*span, "") for span in spans], "clauses")
    before = marks.read_bytes()
    signloom.translate(toy_model, path, segments=marks, tier="clauses", glosses=True)
    tiers = tiers_of(tmp_path / "talk.translated.eaf")
    assert marks.read_bytes() == before and tiers["clauses"] == tiers_of(marks)["clauses"]
    assert unmarked(each.value for each in tiers["translation"]) == TEXTS
    assert [each.value for each in tiers["glosses"]] == " ".join(GLOSSES).split()
    with pytest.raises(UsageError, match="is an input"):
        signloom.translate(toy_model, path, segments=marks, output=marks, overwrite=True)


def test_a_table_comes_back_whole_with_sentences(cli, toy_model, recording, tmp_path):
    spans = recording[1]
    rows = [["talk.pose", *span, f"remark {n}", ""] for n, span in enumerate(spans)]
    rows += [["lost.pose", "", "", "=1+1", ""], ["talk.pose", "soon", "", "", ""]]
    with (tmp_path / "new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Path", "start", "end", "My remark", "text"], *rows])
    printed = cli("translate", toy_model, tmp_path / "new.csv", status=1).stdout
    found = list(csv.DictReader(io.StringIO(printed)))
    assert [row["text"] for row in found] == [*TEXTS, "", ""]
    assert [row["My remark"] for row in found[2:4]] == ["remark 2", "'=1+1"]
    assert float(found[0]["confidence"]) > 0.5 and "no such file" in found[3]["reason"]

    results = signloom.translate(toy_model, tmp_path / "new.csv", output=tmp_path / "a/b.tsv")
    assert [result.text for result in results] == [*TEXTS, None, None]
    written = read_corpus(tmp_path / "a/b.tsv").clips
    assert [(c.source.path.resolve(), c.text) for c in written] == [
        (recording[0], t) for t in TEXTS
    ]


def test_a_file_name_cannot_break_its_line_and_no_cache_is_needed(
    cli, toy_model, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SIGNLOOM_CACHE", str(tmp_path / "file" / "cache"))
    odd = saved(track_of(signed(GLOSSES[0])), tmp_path / "a\nb\x1b[31m.pose")
    idle = saved(track_of(pause("held", 2)), tmp_path / "c\nd.pose")
    run = cli("translate", toy_model, odd, idle, "--glosses", status=1)
    assert run.stdout == f"{tmp_path}/a\\nb\\x1b[31m.pose\t{TEXTS[0]}\t{GLOSSES[0]}\n"
    assert run.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (["a.csv", "b.pose"], {}, "table is translated alone"),
        (["a.csv"], {"output": "a.srt"}, "into a table"),
        (["a.pose"], {"output": "a.docx"}, "ends in"),
        (["a.pose"], {"tier": "clauses"}, "--segments"),
        (["a.pose", "b.pose"], {"segments": "a.srt"}, "one input at a time"),
    ],
)
def test_options_that_do_not_go_together_are_refused_first(inputs, options, message):
    with pytest.raises(UsageError, match=message):
        signloom.translate("no model", inputs, **options)


def test_a_feature_model_cuts_a_long_array_and_says_what_it_needs(recording, tmp_path):
    rng = np.random.default_rng(0)
    signs = dict(zip("ABCD", 3 * rng.normal(size=(4, 24)), strict=True))

    def features(glosses):
        rows = np.repeat([signs[gloss] for gloss in glosses], 8, axis=0)
        return (rows + rng.normal(size=rows.shape)).astype(np.float32)

    sentences, lines = ["AC", "AD", "BC", "BD"], ["path,text,gloss"]
    for number, glosses in enumerate(sentences * 4):
        np.save(tmp_path / f"{number}.npy", features(glosses))
        lines.append(f"{number}.npy,{' '.join(glosses.lower())},{' '.join(glosses)}")
    (tmp_path / "clips.csv").write_text("\n".join(lines))
    overrides = TINY | {"steps": 100, "batch_size": 8}
    del overrides["encoder.hand_width"]
    model = signloom.train(tmp_path / "clips.csv", tmp_path / "model", overrides=overrides).folder
    np.save(tmp_path / "long.npy", features("".join(sentences * 2)))
    long, poses = signloom.translate(model, [tmp_path / "long.npy", recording[0]], glosses=True)
    assert [cue.gloss.replace(" ", "") for cue in long.cues] == sentences * 2
    assert "this model reads features" in poses.reason


def test_a_recogniser_gives_glosses_and_is_scored_on_them(cli, toy_corpus, tmp_path):
    clips = read_corpus(toy_corpus).clips[::10]
    one_sign = [replace(clip, text="", gloss=clip.gloss.split()[0]) for clip in clips]
    write_corpus(tmp_path / "signs.csv", one_sign)
    trained = signloom.train(
        tmp_path / "signs.csv", tmp_path / "model", overrides=TINY | {"steps": 30}
    )
    rows, scores = trained.test.rows, trained.test.as_dict()
    results = signloom.translate(trained.folder, [row.clip.source.path for row in rows])
    assert [result.text for result in results] == [row.hypothesis for row in rows]
    assert {word for r in results for word in r.text.split()} <= {c.gloss for c in one_sign}
    right = [row.hypothesis == row.clip.gloss for row in rows]
    assert scores["accuracy"] == scores["exact"] == pytest.approx(100 * np.mean(right))
    assert scores["wer"] == scores["gloss_wer"] >= 100 - scores["accuracy"]
    printed = cli("evaluate", trained.folder, tmp_path / "signs.csv").stdout
    assert "Accuracy" in printed and "BLEU" not in printed


def test_the_linguists_walk_runs_as_it_is_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("annotated").mkdir()
    track, spans = talk(6)
    saved(track, tmp_path / "new.pose")
    shutil.copy("new.pose", "annotated/old.pose")
    write_elan(Path("new.eaf"), [(*span, "") for span in spans], "Clauses")

    def evenly(span, glosses):
        times = pairwise(np.linspace(*span, len(glosses) + 1).tolist())
        return [(*own, gloss) for own, gloss in zip(times, glosses, strict=True)]

    annotations = [
        Annotation(*span, text, evenly(span, gloss.split()))
        for span, text, gloss in zip(spans, TEXTS * 2, GLOSSES * 2, strict=True)
    ]
    old = Path("annotated/old.eaf")
    document = eaf_bytes(old, annotations, Path("annotated/old.pose"), None)
    old.write_bytes(
        document.replace(b'"translation"', b'"English"').replace(b'"glosses"', b'"Gloss"')
    )
    briefly = [f"--set={key}={value}" for key, value in (TINY | {"steps": 200}).items()]
    for block in re.findall(r"(?s)```sh\n(.*?)```", WALK.read_text("utf-8")):
        for _, verb, *arguments in map(shlex.split, block.replace(".mp4", ".pose").splitlines()):
            cli(verb, *arguments, *(briefly if verb == "train" else []))
    assert {"translation", "glosses"} == tiers_of(Path("cut.eaf")).keys()
    tiers = tiers_of(Path("drafted.eaf"))
    assert len(tiers["Clauses"]) == len(tiers["translation"]) == 6 <= len(tiers["glosses"])
    assert json.loads(Path("model/model.json").read_text())["glosses"]
