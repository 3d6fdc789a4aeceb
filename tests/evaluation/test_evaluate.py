import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from performances import GLOSSES, pause, saved, signed, talk, track_of

import signloom
from signloom.corpus.synthetic import Sentence, generate
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import SignloomError, UsageError
from signloom.media.source import Source
from signloom.translation.translator import Translator


def test_the_command_gives_what_score_gives_for_its_files(toy_model, toy_corpus, tmp_path, cli):
    result = json.loads(cli("evaluate", toy_model, toy_corpus, "-o", tmp_path, "--json").stdout)
    [scored] = signloom.score(tmp_path / "references.txt", [tmp_path / "hypotheses.txt"])
    assert (result["bleu4"], result["signature"]) == (scored.bleu4, scored.signature)
    assert result["clips"] == result["signers"]["signer-1"]["clips"] == 100
    low, high = result["intervals"]["gloss_wer"]
    assert low <= result["gloss_wer"] <= high


def test_training_footage_is_never_test_however_it_is_labelled(toy_model, toy_corpus, tmp_path):
    clips = read_corpus(toy_corpus).clips
    moved = Source(shutil.copy(clips[-1].source.path, tmp_path / "renamed.pose"))
    disguised = replace(clips[-1], id="new", source=moved, text="Fixed a typo.", split="test")
    write_corpus(tmp_path / "clips.csv", [disguised, clips[0]])
    assert [row.clip.id for row in signloom.evaluate(toy_model, tmp_path / "clips.csv").rows] == [
        clips[0].id
    ]
    write_corpus(tmp_path / "clips.csv", [disguised])
    with pytest.raises(UsageError, match="no test clips"):
        signloom.evaluate(toy_model, tmp_path / "clips.csv")


@pytest.mark.parametrize("name", ["translations.csv", "references.txt", "scores.json"])
def test_results_never_replace_a_users_file(toy_model, toy_corpus, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SignloomError, match=name):
        signloom.evaluate(toy_model, toy_corpus, output=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("judge", "message"), [(None, "needs --judge"), ("a", "takes an address")])
def test_a_wrong_base_url_is_refused_before_any_work(tmp_path, judge, message):
    with pytest.raises(UsageError, match=message):
        signloom.evaluate(tmp_path / "model", tmp_path / "clips.csv", judge=judge, base_url="v1")


def test_a_new_corpus_is_scored_whole_and_by_signer(toy_model, tmp_path):
    table = generate(tmp_path / "new", signers=2, clips_per_signer=3, seed=7)
    result = signloom.evaluate(toy_model, table)
    assert result.clips == 6
    assert [(name, s["seen"]) for name, s in result.as_dict()["signers"].items()] == [
        ("signer-1", False),
        ("signer-2", True),
    ]


def test_no_signing_counts_as_wrong_and_a_lost_file_is_listed(toy_model, toy_corpus, tmp_path):
    first = read_corpus(toy_corpus).clips[0]
    np.save(tmp_path / "nobody.npy", np.full((20, 543, 2), np.nan))
    others = [
        replace(first, id=n, source=Source(tmp_path / n, layout="holistic-543"))
        for n in ("nobody.npy", "lost.pose")
    ]
    write_corpus(tmp_path / "clips.csv", [first, *others])
    result = signloom.evaluate(toy_model, tmp_path / "clips.csv")
    assert [bool(row.hypothesis) for row in result.rows] == [True, False]
    assert [problem.line for problem in result.problems] == [4]


def test_it_scores_exactly_what_translate_gives(toy_model, toy_corpus, tmp_path):
    first = read_corpus(toy_corpus).clips[0]
    tracks = {
        "late": track_of(pause("lowered", 4), signed(GLOSSES[0])),
        "idle": track_of(pause("held", 2)),
        "long": talk(9)[0],
    }
    paths = [saved(track, tmp_path / f"{name}.pose") for name, track in tracks.items()]
    text = Sentence(GLOSSES[0]).text.upper()
    clips = [replace(first, id=path.name, source=Source(path), text=text) for path in paths]
    write_corpus(tmp_path / "clips.csv", clips)
    result = signloom.evaluate(toy_model, tmp_path / "clips.csv")
    translated = signloom.translate(toy_model, paths)
    assert [row.hypothesis for row in result.rows] == [
        str(t).replace("\n", " ") for t in translated
    ]
    assert result.as_dict()["exact"] == pytest.approx(100 / 3)


def test_only_the_search_can_be_set(toy_model, toy_corpus):
    greedy = Translator(toy_model, overrides=["search.beams=1"])
    result = greedy.translate(read_corpus(toy_corpus).clips[0].source.path)
    assert (result.alternatives, result.doubtful) == ((), False)
    dear = Translator(toy_model, overrides={"search.gloss_penalty": 1000})
    assert dear.translate(result.input, glosses=True).cues[0].glosses == ()
    for wrong, message in [("steps=3", "search.beams"), ("search.beams=0", "beams")]:
        with pytest.raises(UsageError, match=message):
            signloom.evaluate(toy_model, toy_corpus, overrides=[wrong])


def test_edited_results_are_replaced_only_when_asked(toy_model, toy_corpus, tmp_path):
    write_corpus(tmp_path / "clips.csv", read_corpus(toy_corpus).clips[:2])
    arguments, table = (toy_model, tmp_path / "clips.csv"), tmp_path / "out" / "translations.csv"
    for _ in range(2):
        signloom.evaluate(*arguments, output=table.parent)
    table.write_text(original := table.read_text() + "my remarks")
    with pytest.raises(UsageError, match="--overwrite"):
        signloom.evaluate(*arguments, output=table.parent)
    assert table.read_text() == original
    signloom.evaluate(*arguments, output=table.parent, overwrite=True)
    assert "my remarks" not in table.read_text()
