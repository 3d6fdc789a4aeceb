import json
from dataclasses import replace

import numpy as np
import pytest
from small_runs import PLAIN, TINY, as_options, small_run, small_trainer

import signloom
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import SignloomError, UsageError
from signloom.media.source import Source
from signloom.models import folder
from signloom.pose.loading import load_track
from signloom.pose.pose_file import write_pose
from signloom.training import schedule
from signloom.training.recipe import load_recipe


@pytest.fixture(scope="module")
def clips(toy_corpus):
    """Five clips each of signers 1 to 5."""
    return read_corpus(toy_corpus).clips[::20]


@pytest.fixture
def table(tmp_path):
    def write(clips, name="clips.csv"):
        write_corpus(tmp_path / name, clips)
        return tmp_path / name

    return write


def train(corpus, output, settings=None, **options):
    return signloom.train(corpus, output, overrides=TINY | (settings or {}), **options)


@pytest.mark.parametrize("count", [1, 10])
def test_a_few_clips_with_no_signers_train_and_say_so(clips, table, tmp_path, capsys, count):
    bare = [replace(clip, signer=None, gloss="") for clip in clips[:count]]
    result = train(table(bare), tmp_path / "m", {"batch_size": 1})
    assert result.test is None
    assert "unseen signers" in capsys.readouterr().err
    assert signloom.load(result.folder).translate(clips[0].source.path).text


def test_bad_rows_are_listed_and_the_rest_train(clips, table, tmp_path, cli):
    (tmp_path / "empty.pose").touch()
    broken = [
        replace(clips[0], id=n, source=Source(tmp_path / n)) for n in ("gone.mp4", "empty.pose")
    ]
    corpus = table([*broken, *clips[:3]])
    said = cli("train", corpus, "-o", tmp_path / "m", *as_options(TINY), status=1).stderr
    assert "line 2: gone.mp4" in said
    assert "line 3: empty.pose" in said
    assert folder.load_provenance(tmp_path / "m").clips == 3


def test_a_corpus_without_a_face_trains_on_the_parts_it_has(clips, table, tmp_path):
    arrays = []
    for clip in clips[:4]:
        np.save(tmp_path / f"{clip.id}.npy", load_track(clip.source, 25).points[:, :75])
        arrays.append(replace(clip, source=Source(tmp_path / f"{clip.id}.npy")))
    model = train(table(arrays), tmp_path / "m").folder
    assert folder.load_settings(model).input.parts == ("hands", "body")


def test_clips_too_short_for_ctc_are_counted(clips, table, tmp_path, capsys):
    crowded = [replace(clip, gloss="A B " * 100) for clip in clips[:4]]
    train(table(crowded), tmp_path / "m")
    assert "CTC skipped 12 times" in capsys.readouterr().err


def test_held_out_clips_reach_no_vocabulary_even_through_paraphrases(clips, table, tmp_path):
    marked = [replace(c, text="Ж ж", gloss="Ж") if c.signer == "signer-1" else c for c in clips]
    entries = [("Ж ж", ["Щ щ"]), (clips[-1].text, ["Ж ж", "Any ξ at all."])]
    file = tmp_path / "paraphrases.jsonl"
    file.write_text("".join(json.dumps({"text": t, "paraphrases": p}) + "\n" for t, p in entries))
    model = train(table(marked), tmp_path / "m", test_signers=["signer-1"], paraphrases=file).folder
    stored = "".join(
        (model / name).read_text("utf-8") for name in (folder.TOKENIZER, folder.MANIFEST)
    )
    assert "ξ" in stored
    assert not set("ЖжЩщ") & set(stored)
    steps = json.loads((model / "run.json").read_text("utf-8"))["steps"]
    assert steps == {"main-paraphrases": 2, "main": 1}


def test_only_the_first_stage_sees_paraphrases_and_they_share_their_clip(toy_corpus):
    run = small_run(toy_corpus, clips=1)
    run, text = replace(run, recipe=run.recipe.with_paraphrase_stage()), run.split.train[0].text
    clips = replace(run.datasets()[0], paraphrases={text: ["The", "cat"]})
    first, second = (
        run.trainer(run.model(clips), clips, n).examples.pairs for n in run.recipe.stages
    )
    assert (first, second) == ([(0, text), (0, "The"), (0, "cat")], [(0, text)])


def test_an_epoch_has_every_example_once(toy_corpus):
    examples = small_trainer(toy_corpus, clips=10).examples
    first, second = (
        [e for s in steps for e in examples.of_step(s)] for steps in ((0, 1, 2), (3, 4, 5))
    )
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second


def test_refit_gives_an_honest_score_and_a_model_that_has_seen_everyone(clips, table, tmp_path):
    corpus = table(clips[:20])
    result = train(corpus, tmp_path / "m", refit=True)
    assert len(folder.load_provenance(result.folder).signers) == 4
    assert len(folder.load_provenance(result.folder / "holdout").signers) == 3
    again = signloom.evaluate(result.folder, corpus)
    assert again.rows == result.test.rows
    assert [row.seen_signer for row in again.rows] == [False] * 5
    assert "twin" in again.notes[0]
    assert train(corpus, tmp_path / "m", refit=True).test.rows == result.test.rows


def test_a_signer_in_other_letter_case_still_counts_as_seen(toy_model, clips, table):
    shouted = [replace(clip, signer=clip.signer.upper()) for clip in (clips[0], clips[-1])]
    rows = signloom.evaluate(toy_model, table(shouted), split="all").rows
    assert [row.seen_signer for row in rows] == [False, True]


@pytest.mark.parametrize(("glossed", "used"), [(1, False), (3, True)])
def test_a_few_glosses_do_not_displace_the_words(clips, table, tmp_path, capsys, glossed, used):
    rows = [*clips[:glossed], *(replace(clip, gloss="") for clip in clips[glossed:5])]
    assert bool(folder.load(train(table(rows), tmp_path / "m").folder).glosses) == used
    assert f"glosses of {glossed} of 5 clips" in capsys.readouterr().err


def test_a_very_long_clip_gets_a_pass_of_its_own(toy_corpus):
    examples = small_trainer(toy_corpus).examples
    examples.lengths[2] = 9000
    assert examples.passes([0, 1, 2, 3]) == [[0, 1, 3], [2]]


def test_a_refit_that_was_refused_can_be_put_right(clips, table, tmp_path):
    with pytest.raises(UsageError, match="no part"):
        train(table(clips), tmp_path / "m", {"frozen": ["typo"]}, refit=True)
    model = train(table(clips), tmp_path / "m", refit=True).folder
    assert len({path.stat().st_mode for path in model.glob("[!.]*.*")}) == 1


def test_early_stopping_ends_a_stage(toy_corpus, tmp_path):
    settings = {
        "steps": 40,
        "checks": 10,
        "patience": 2,
        "choose_by": "loss",
        "learning_rate": 1e-30,
    }
    model = train(toy_corpus, tmp_path / "m", settings).folder
    checks = json.loads((model / "curves.json").read_text("utf-8"))["checks"]
    assert [check["step"] for check in checks] == [4, 8, 12]
    assert any((model / "tensorboard").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_signers": ["nobody"]}, "signer-1, signer-2"),
        ({"minutes": 0}, "--minutes"),
        ({"refit": True, "no_holdout": True}, "--refit"),
        ({"settings": {"targets": "paraphrases"}}, "--paraphrases"),
        ({"settings": {"frozen": ["head"]}}, "no part head"),
        ({"settings": {"task": "recognise", "glosses": False}}, "needs glosses"),
        ({"settings": {"choose_by": "wer", "glosses": False}}, "needs glosses"),
        ({"from_model": "nowhere"}, "no finished model"),
    ],
)
def test_a_wrong_call_is_refused_and_leaves_nothing(clips, table, tmp_path, options, message):
    with pytest.raises(SignloomError, match=message):
        train(table(clips), tmp_path / "m", **options)
    assert not list(tmp_path.glob("m/[!.]*"))


def test_an_overlong_clip_or_sentence_is_listed_and_left_out_on_a_rerun_too(clips, table, tmp_path):
    track = load_track(clips[0].source, 12.5)
    write_pose(
        tmp_path / "long.pose", replace(track, points=track.points.repeat(150, 0)), (512, 512)
    )
    long = replace(clips[0], source=Source(tmp_path / "long.pose"))
    corpus = table([long, replace(clips[1], text="word " * 2000), *clips[2:5]])
    for _ in range(2):
        first, second = train(corpus, tmp_path / "m", no_holdout=True).problems
        assert "takes up to 160 s" in first.message
        assert "9,999 characters" in second.message
    assert folder.load(tmp_path / "m").longest_sentence < 50


def test_paraphrases_share_the_steps_of_the_epochs():
    recipe = load_recipe(PLAIN, {"epochs": 10, "batch_size": 10}).with_paraphrase_stage()
    assert list(schedule.plan(recipe, dict.fromkeys(recipe.stages, 100)).steps.values()) == [60, 40]


@pytest.mark.parametrize("settings", [{}, {"task": "recognise"}])
def test_glosses_alone_train_a_recogniser(clips, table, tmp_path, settings):
    corpus = table([replace(clip, text="") for clip in clips[:3]])
    settings = settings | {"steps": 100, "learning_rate": 0.02, "augment.kind": "none"}
    model = train(corpus, tmp_path / "m", settings, recipe=PLAIN, no_holdout=True).folder
    assert signloom.load(model).translate(clips[0].source.path).text == clips[0].gloss
    scores = signloom.evaluate(model, corpus, split="train")
    assert (scores.gloss_wer, scores.exact) == (0, 100)


def test_the_folder_says_what_a_page_needs(clips, table, tmp_path):
    result = train(table(clips), tmp_path / "m", sign_language="Toy <b>Sign</b>", about="Cats")
    provenance, scores = folder.load_provenance(result.folder), folder.load_scores(result.folder)
    assert (provenance.sign_language, provenance.about) == ("Toy <b>Sign</b>", "Cats")
    assert (scores.exact, scores.clips, scores.new_signers) == (result.test.exact, 5, 1)
    assert r"Toy \<b\>Sign" in (result.folder / "README.md").read_text("utf-8")


def test_overwrite_replaces_another_run_and_spares_other_files(clips, table, tmp_path):
    corpus, model = table(clips[:3]), tmp_path / "m"
    train(corpus, model)
    (model / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="--overwrite"):
        train(corpus, model, {"encoder.width": 16})
    train(corpus, model, {"encoder.width": 16}, overwrite=True)
    assert folder.load(model).settings.encoder.width == 16
    assert (model / "notes.txt").read_text() == "mine"
    for given in {"from_model": model}, {"recipe": model / "recipe.toml"}:
        with pytest.raises(UsageError, match="is an input"):
            signloom.train(corpus, model, overwrite=True, **given)


def test_a_run_that_diverges_stops_and_saves_no_model(clips, table, tmp_path):
    with pytest.raises(SignloomError, match="diverged"):
        train(table(clips[:3]), tmp_path / "m", {"learning_rate": 1e30}, recipe=PLAIN)
    assert not (tmp_path / "m" / folder.CHECKPOINT).exists()


def test_a_run_with_nothing_to_learn_is_refused(table, clips, toy_model, tmp_path):
    with pytest.raises(UsageError, match="nothing to train"):
        signloom.train(table(clips), tmp_path / "a", overrides={"steps": 0})

    lost = replace(clips[0], source=Source(tmp_path / "lost.pose"))
    unglossed = table([lost, *(replace(clip, gloss="") for clip in clips[1:5])])
    overrides = TINY | {"task": "recognise"}
    with pytest.raises(SignloomError, match="main needs glosses, and no usable clip has any"):
        signloom.train(unglossed, tmp_path / "b", overrides=overrides, no_holdout=True)

    with pytest.raises(SignloomError, match="holds no usable clip"):
        signloom.train(
            table([replace(lost, text="", gloss="")]), tmp_path / "c", from_model=toy_model
        )
