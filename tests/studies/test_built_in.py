from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from signloom.augment.keypoints import KeypointAugmentation
from signloom.corpus.clip import Clip, Corpus
from signloom.corpus.importers import import_corpus
from signloom.corpus.split import DEFAULT_FEWEST_DEV
from signloom.corpus.table import read_corpus
from signloom.media.source import Source
from signloom.studies.design import load_design
from signloom.studies.folds import Folds
from signloom.studies.plan import Planner
from signloom.studies.published import PUBLIC_CORPORA

NINE_SIGNERS = [Clip(f"c{n}", Source(Path(f"c{n}")), "a", "", f"Signer0{n}") for n in range(1, 10)]


def plan(name, clips=NINE_SIGNERS, paraphrases=None, edits=None, only=(), folds=()):
    design = load_design(name).model_copy(update={"seeds": (0,)})
    corpus = Corpus(Path("clips.csv"), clips, [])
    return Planner(design, Folds(design, [corpus]), Path("out"), {}, paraphrases, edits).plan(
        only, folds
    )


def test_sdda_has_the_papers_folds_and_epsilons(tmp_path):
    runs = {trial.key[:2]: trial.run for trial in plan("sdda", edits=tmp_path)[0]}
    assert Counter(fold for _, fold in runs) == {
        "signer-3": 4,
        "signer-4": 11,
        "signer-7": 4,
        "signer-8": 4,
    }
    for signer, epsilon in {3: 2, 4: 3, 7: 3, 8: 1}.items():
        run = runs["sdda", f"signer-{signer}"]
        assert run.recipe.view.epsilon == epsilon
        assert [clip.signer[-1] for clip in run.split.dev + run.split.test] == [*"269", str(signer)]
    for control in "gaussian", "impulse":
        view = runs[control, "signer-4"].recipe.view
        assert (view.perturbation, view.noise) == (control, 0.1)
    on_signer_4 = [run for (_, fold), run in runs.items() if fold == "signer-4"]
    assert len({run.recipe.model_dump_json() for run in on_signer_4}) == 11
    for run in on_signer_4:
        assert bool(run.edits) == (run.recipe.has_views and run.recipe.view.edits)


def test_a_chosen_fold_leaves_out_the_conditions_that_lack_it(tmp_path):
    trials = plan("sdda", edits=tmp_path, folds=["signer-8"])[0]
    assert [trial.condition for trial in trials] == ["mmtlb", "sdda", "no-daat", "no-dadm"]


def test_robustness_takes_the_tables_split_or_else_each_signer():
    assert len(plan("robustness", only=["none"])[0]) == 9
    clips = [replace(NINE_SIGNERS[0], split="test"), *NINE_SIGNERS[1:]]
    assert [t.key for t in plan("robustness", clips, only=["none"])[0]] == [("none", "split", 0)]


def test_a_small_table_is_split_as_train_splits_it_for_each_recipe():
    clips = [
        Clip(f"c{n}", Source(Path(f"c{n}")), "a", "", "ana" if n < 10 else "ben") for n in range(50)
    ]

    def run(name, condition):
        return plan(name, clips, only=[condition], folds=["ana"])[0][0].run

    def sizes(run):
        return [len(part) for part in run.split.parts.values()]

    assert run("parts", "default").recipe.fewest_dev_clips == DEFAULT_FEWEST_DEV
    assert sizes(run("parts", "default")) == [40, 0, 10]
    assert sizes(run("paraphrase", "baseline")) == [36, 4, 10]
    assert sizes(run("robustness", "default")) == [36, 0, 14]


def test_robustness_switches_off_what_it_says():
    def active(changes):
        return {key: value for key, value in changes if value and key != "kind"}

    planned = plan("robustness", folds=["Signer01"])
    changes = {trial.condition: active(trial.run.recipe.augment) for trial in planned[0]}
    assert changes["none"] == {}
    assert changes["body"] == {"body": KeypointAugmentation().body}
    assert changes["style"].keys() == {"pace", "space", "hand_tilt", "hand_place", "fingers"}
    assert "paraphrases" not in changes and "needs --paraphrases" in planned[1][0]


@pytest.mark.parametrize("name", ["robustness", "paraphrase"])
def test_only_the_condition_that_asks_gets_the_paraphrases(name, tmp_path):
    for trial in plan(name, paraphrases=tmp_path, folds=["Signer01"])[0]:
        asks = trial.condition == "paraphrases"
        assert trial.run.recipe.has_paraphrases == bool(trial.run.paraphrase_file) == asks


def test_only_sddas_study_adds_a_full_stop():
    endings = {
        name: load_design(name).published["phoenix14t"].ending for name in ("sdda", "paraphrase")
    }
    assert endings == {"sdda": " .", "paraphrase": ""}


def recognised(clips):
    return [name for name, corpus in PUBLIC_CORPORA.items() if corpus.matches(clips)]


def test_only_a_whole_public_corpus_is_recognised(corpora, tmp_path):
    def imported(kind, folder):
        return read_corpus(
            import_corpus(kind, corpora / folder, tmp_path / f"{kind}.csv").path
        ).clips

    clips = imported("phoenix14t", "phoenix14t/annotations")
    assert recognised(clips) == recognised(clips[5:]) == ["phoenix14t"]
    assert recognised(imported("gsl", "gsl")) == ["gsl"]
    assert recognised([replace(clip, signer=f"Studio{clip.signer[-2:]}") for clip in clips]) == []
    assert recognised([replace(clip, split="train") for clip in clips]) == []
    assert recognised([replace(clip, signer=None) for clip in clips + clips[:202]]) == []
    assert recognised(read_corpus(corpora / "phoenix14t/clips.csv").clips) == []
