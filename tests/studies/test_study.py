import csv
import json
import shutil
import threading
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from llm_servers import error, scripted_llm  # noqa: F401
from small_runs import TINY
from typer.testing import CliRunner

import signloom
from signloom.cli.main import app
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import UsageError
from signloom.models.split_record import SplitRecord
from signloom.studies import demo, runner
from signloom.training import recipe

SMALL = TINY | {"steps": 2, "mixed_precision": False, "search.beams": 1}
PAIR = {"plain": {"set": {"augment.*": 0}}, "usual": {}}
PLUG_IN = """
from signloom.models.sequence_encoder import SequenceEncoderSettings
from signloom.plugins import register

@register
class Mine(SequenceEncoderSettings):
    kind: str = "mine"
"""


@pytest.fixture(scope="module")
def corpus(toy_corpus, tmp_path_factory):
    """Three signers with 15 clips each."""
    clips = read_corpus(toy_corpus).clips
    path = tmp_path_factory.mktemp("study") / "clips.csv"
    write_corpus(path, clips[:15] + clips[100:115] + clips[200:215])
    return path


def write_study(folder, conditions=PAIR, **keys):
    design = {"seeds": [0], "folds": ["signer-1"], "set": SMALL, "conditions": conditions} | keys
    (folder / "study.toml").write_text(tomli_w.dumps(design), encoding="utf-8")
    return folder / "study.toml"


@pytest.fixture(scope="module")
def first(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return signloom.study(write_study(folder, seen_signers=True), corpus, folder / "out")


@pytest.fixture
def again(first, corpus, tmp_path):
    """Call the study on a copy of the finished one."""
    shutil.copytree(first.report.parent, tmp_path / "out")

    def call(conditions=PAIR, keys=(), **options):
        design = write_study(tmp_path, conditions, seen_signers=True, **dict(keys))
        return signloom.study(design, corpus, tmp_path / "out", **options)

    return call


@pytest.fixture
def trained(monkeypatch):
    """The condition of each run that is trained."""
    names, train = [], runner.train_and_score

    def watched(run, folder):
        names.append(folder.parts[-3])
        return train(run, folder)

    monkeypatch.setattr(runner, "train_and_score", watched)
    return names


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_run_is_a_model_folder_whose_score_is_the_reported_one(first, corpus):
    assert [(run.condition, run.finished) for run in first.runs] == [
        ("plain", True),
        ("usual", True),
    ]
    own = signloom.evaluate(first.runs[1].folder, corpus).signers["signer-1"]
    row = rows_of(first.report.parent / "tables/scores.csv")[1]
    assert (row["Condition"], row["Fold"]) == ("usual", "signer-1")
    assert float(row["chrF"]) == pytest.approx(own.chrf, abs=1e-4)
    assert own.chrf > 0


def test_seen_signers_are_scored_on_clips_that_neither_trained_nor_tuned(first):
    entries = json.loads((first.runs[0].folder / "split.json").read_bytes())["entries"]
    used = {entry["id"] for entry in entries if entry["split"] != "test"}
    rows = rows_of(first.report.parent / "translations.csv")
    seen = {row["id"] for row in rows if row["signer"] != "signer-1"}
    assert len(seen) == 3 and len(used) == 27 and not seen & used
    row = first.tables["seen-unseen"].rows[0]
    assert (row["Seen: clips"].value, row["Unseen: clips"].value) == (3, 15)


def test_a_condition_added_later_trains_alone_and_joins_the_report(again, trained):
    result = again(PAIR | {"later": {"set": {"learning_rate": 1e-3}}}, only=["later"])
    assert trained == ["later"]
    assert [row["Condition"] for row in result.tables["scores"].rows] == ["plain", "usual", "later"]


def test_choosing_a_fold_or_seed_cuts_nothing_out_of_the_report(again, trained):
    result = again(only=["usual"], folds=["signer-2"], seeds=[7])
    assert trained == ["usual"]
    rows = rows_of(result.report.parent / "tables/runs.csv")
    assert [(row["Condition"], row["Fold"], row["Seed"]) for row in rows] == [
        ("plain", "signer-1", "0"),
        ("usual", "signer-1", "0"),
        ("usual", "signer-2", "7"),
    ]
    changed = again(PAIR | {"plain": {"set": {"steps": 9}}}, only=["usual"])
    assert "leaves out 1 finished run with other settings" in changed.notes[-1]


def test_a_table_can_name_its_folds_as_the_study_does(again):
    table = {"title": "Mine", "conditions": ["usual"], "folds": ["each-signer"]}
    result = again(keys={"tables": {"mine": table}})
    assert [row["Fold"] for row in result.tables["mine"].rows] == ["signer-1"]


@pytest.mark.parametrize("name", ["translations.csv", "tables.tex", "tables/scores.csv"])
def test_an_edited_report_is_replaced_only_on_request(again, trained, tmp_path, name):
    path = tmp_path / "out" / name
    path.write_text("my own")
    with pytest.raises(UsageError, match="--overwrite"):
        again(PAIR | {"new": {}})
    assert (path.read_text(), trained) == ("my own", [])
    again(overwrite=True)
    assert path.read_text("utf-8") != "my own"


def test_tables_are_folds_and_each_has_its_own_extra_rows(toy_corpus, tmp_path):
    clips = read_corpus(toy_corpus).clips
    one, two, three = (clips[start : start + 6] for start in (0, 100, 200))

    def part(clips, split):
        return [replace(clip, split=split) for clip in clips]

    write_corpus(tmp_path / "a.csv", part(one, "train") + part(two[:3], "test"))
    write_corpus(
        tmp_path / "b.csv", part(two, "train") + part(one, "dev") + part(three[:4], "test")
    )
    write_corpus(tmp_path / "a-more.csv", two)
    write_corpus(tmp_path / "b-more.csv", clips[300:302])
    conditions = {"plain": {}, "more": {"extra": ["{table}-more.csv"]}}
    conditions["absent"] = {"extra": ["none.csv"], "optional": True}
    design = write_study(tmp_path, conditions, folds=[], metric="exact")
    tables, out = [tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path / "out"
    call = map(str, ["study", design, *tables, "-o", out])
    assert "Exact change" in CliRunner().invoke(app, list(call), catch_exceptions=False).stdout

    def sizes(condition, fold):
        record = SplitRecord.load(out / "runs" / condition / fold / "seed-0")
        return [sum(e.split == name for e in record.entries) for name in ("train", "dev", "test")]

    assert [sizes("plain", "a"), sizes("plain", "b")] == [[6, 0, 3], [6, 6, 4]]
    assert [sizes("more", "a"), sizes("more", "b")] == [[9, 0, 3], [8, 6, 4]]
    assert {row["Fold"] for row in rows_of(out / "tables/scores.csv")} == {"Average", "a", "b"}
    notes = (out / "tables.md").read_text("utf-8")
    assert "absent is left out" in notes and "sentence of 3 test clips" in notes


def test_a_study_keeps_its_recipes_when_the_default_changes(again, monkeypatch, tmp_path, capsys):
    changed = shutil.copytree(recipe.BUILT_IN, tmp_path / "recipes")
    default = tomllib.loads((changed / "default.toml").read_text("utf-8"))
    (changed / "default.toml").write_text(tomli_w.dumps(default | {"weight_decay": 0.123}), "utf-8")
    monkeypatch.setattr(recipe, "BUILT_IN", changed)
    assert recipe.load_recipe().stages["main"].weight_decay == 0.123
    _, usual, later = again(PAIR | {"later": {}}).runs
    assert len({(run.folder / "recipe.toml").read_bytes() for run in (usual, later)}) == 1
    log = capsys.readouterr().err
    assert "Resuming the study" in log and "built-in ones have changed" in log


def test_a_plug_in_and_features_work_in_a_study(tmp_path, cli):
    rows, random = ["path,text,signer"], np.random.default_rng(0)
    for number in range(8):
        np.save(tmp_path / f"{number}.npy", random.normal(size=(20, 40)).astype("float32"))
        rows.append(f"{number}.npy,sign {'ab'[number % 2]},signer-{number // 4}")
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    (tmp_path / "mine.py").write_text(PLUG_IN)
    small = {key: value for key, value in SMALL.items() if not key.startswith("encoder")}
    conditions = {"plain": {"set": {"augment.*": 0}}, "mine": {"set": {"encoder.kind": "mine"}}}
    design, out = write_study(tmp_path, conditions, set=small), tmp_path / "out"
    with pytest.raises(UsageError, match="--plugin"):
        signloom.study(design, tmp_path / "clips.csv", out)
    cli("study", design, tmp_path / "clips.csv", "-o", out, "--plugin", tmp_path / "mine.py")
    plain, mine = (
        tomllib.loads((out / "runs" / name / "signer-1/seed-0/recipe.toml").read_text("utf-8"))
        for name in conditions
    )
    assert (mine["input"]["kind"], mine["encoder"]["kind"]) == ("features", "mine")
    assert plain["augment"]["pace"] == 0 < mine["augment"]["pace"]
    assert len(rows_of(out / "tables/scores.csv")) == 2


def test_other_settings_for_a_finished_run_are_refused_before_any_training(again, trained):
    with pytest.raises(UsageError, match=r"differs.*augment\.pace[^-]*delete that run"):
        again({"new": {}, "usual": {"set": {"augment.pace": 0.01}}}, overwrite=True)
    assert trained == []


def test_a_failed_run_spares_the_others_and_is_tried_again(again, monkeypatch, trained):
    conditions = {"unlucky": {}, **PAIR, "last": {}}
    train = runner.train_and_score

    def failing(run, folder):
        if "unlucky" in folder.parts:
            raise MemoryError("no room")
        return train(run, folder)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "train_and_score", failing)
        result = again(conditions)
    assert [run.finished for run in result.runs] == [False, True, True, True]
    assert result.failures == ["Failed (unlucky, signer-1, seed 0): MemoryError('no room')"]
    assert "no room" in result.report.read_text("utf-8")
    assert again(conditions).failures == []
    assert trained == ["last", "unlucky"]


def test_a_run_that_another_process_holds_is_left_for_last(again, trained, tmp_path, monkeypatch):
    folder = tmp_path / "out/runs/held/signer-1"
    folder.mkdir(parents=True)
    lock = runner.FileLock(folder / ".seed-0.lock", thread_local=False)
    lock.acquire()
    train = runner.train_and_score

    def releasing(run, folder):
        threading.Timer(0.1, lock.release).start()
        return train(run, folder)

    monkeypatch.setattr(runner, "train_and_score", releasing)
    assert not again({"held": {}, "free": {}}).failures
    assert trained == ["free", "held"]


def test_an_early_stage_is_trained_once_and_gives_the_same_model(corpus, tmp_path, capsys):
    (tmp_path / "two.toml").write_text('extends = "default"\n[stages.main]\n[stages.last]\n')
    conditions = {
        "first": {"recipe": "two.toml"},
        "second": {"recipe": "two.toml", "set": {"stages.last.learning_rate": 1e-4}},
    }
    design = write_study(tmp_path, conditions)
    shared = signloom.study(design, corpus, tmp_path / "both").runs[1].folder
    log = capsys.readouterr().err
    assert (log.count("(main):"), log.count("(last):")) == (1, 2)
    alone = signloom.study(design, corpus, tmp_path / "one", only=["second"]).runs[0].folder
    weights = "weights.safetensors"
    assert (shared / weights).read_bytes() == (alone / weights).read_bytes()


def test_a_dry_run_lists_the_runs_and_writes_nothing(corpus, tmp_path):
    conditions = {"short": {}, "long": {"set": {"steps": 2000}, "folds": ["signer-3"]}}
    design = write_study(tmp_path, conditions, folds=["each-signer"])
    runs = signloom.study(design, corpus, tmp_path / "out", seeds=[5], dry_run=True).runs
    assert [(run.condition, run.fold, run.seed) for run in runs] == [
        *(("short", f"signer-{number}", 5) for number in (1, 2, 3)),
        ("long", "signer-3", 5),
    ]
    assert runs[3].estimated_minutes > runs[0].estimated_minutes > 0
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ({"seed": [1]}, {}, "seed: no such setting"),
        ({"conditions": {"a": {}, "b": {"recipie": "x"}}}, {}, "recipie: no such setting"),
        ({"conditions": {"a": {}, "b": {"set": {"augment.pase": 0}}}}, {}, "condition b.*pase"),
        ({"conditions": {"a": {}, "b": {"set": {"augmnet.*": 0}}}}, {}, "augmnet"),
        ({"conditions": {"a": {}, "b": {"recipe": "sdd"}}}, {}, "no recipe sdd"),
        ({"conditions": {"a": {}, "b": {"folds": ["signer-9"]}}}, {}, "no fold or signer signer-9"),
        (
            {"conditions": {"a": {}, "b": {"paraphrases": True}}},
            {},
            "b cannot.*needs --paraphrases",
        ),
        ({"conditions": {"a": {}, "b": {"label": "a"}}}, {}, "label a is taken"),
        ({"conditions": {"../a": {}}}, {}, r"conditions\.\.\./a"),
        ({"folds": ["f"], "named_folds": {"f": {"test": ["Ann"]}}}, {}, "no signer Ann"),
        ({"tables": {"t": {"title": "", "conditions": ["c"]}}}, {}, "no condition c"),
        ({"tables": {"t": {"title": "", "conditions": ["usual"], "folds": ["f"]}}}, {}, "signer f"),
        ({}, {"only": ["plane"]}, "no condition plane"),
        ({}, {"overrides": ["stepz=1"]}, "stepz"),
        ({}, {"seeds": [-1]}, "seeds"),
        ({}, {"minutes": 0}, "minutes"),
        ({}, {"tokenize": "moses"}, "moses"),
        ({}, {"edits": "."}, "--edits has no use"),
    ],
)
def test_a_wrong_call_is_refused_before_the_first_run(corpus, tmp_path, keys, options, message):
    with pytest.raises(UsageError, match=message):
        signloom.study(write_study(tmp_path, **keys), corpus, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(corpus, tmp_path):
    with pytest.raises(UsageError, match="not a study's folder"):
        signloom.study(write_study(tmp_path), corpus, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


def test_a_signers_name_cannot_lead_out_of_the_folder(corpus, tmp_path):
    names = {"signer-1": "../..", "signer-2": "a/b", "signer-3": "a:b"}
    write_corpus(
        tmp_path / "t.csv", [replace(c, signer=names[c.signer]) for c in read_corpus(corpus).clips]
    )
    design, out = write_study(tmp_path, {"a": {}}, folds=["each-signer"]), tmp_path / "out"
    runs = signloom.study(design, tmp_path / "t.csv", out, minutes=3, dry_run=True).runs
    assert {run.folder.resolve().parents[1] for run in runs} == {out / "runs/a"}
    assert len({run.folder for run in runs}) == 3
    assert [run.estimated_minutes for run in runs] == [3] * 3


def test_the_judge_adds_a_table_and_its_failure_costs_no_report(again, scripted_llm):  # noqa: F811
    scripted_llm.respond = lambda data: error(401, "no key")
    failed = again(judge="judge", base_url=scripted_llm.url)
    assert "judge" not in failed.tables and "scores" in failed.tables
    assert "judge's table is missing" in failed.failures[0]

    marks = {"fidelity": 2, "language_quality": 9}
    scripted_llm.respond = lambda data: marks if "translation" in data else {"better": "a"}
    result = again(judge="judge", base_url=scripted_llm.url)
    row = result.tables["judge"].rows[1]
    assert (row["Judged"].value, row["Fidelity"].value) == (15, 2)
    assert row["Verdict"] == "within the noise"
    assert not (again().report.parent / "tables/judge.csv").exists()


def test_the_demo_replaces_nobodys_files_unless_asked(tmp_path, monkeypatch):
    for name, value in {"STEPS": 1, "CLIPS_A_SIGNER": 2, "SPARE_CLIPS_A_SIGNER": 1}.items():
        monkeypatch.setattr(demo, name, value)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/notes.txt").write_text("my own")
    with pytest.raises(UsageError, match="--overwrite"):
        signloom.demo(tmp_path)
    assert not (tmp_path / "corpus").exists()
    first = signloom.demo(tmp_path, overwrite=True)
    first.corpus.write_bytes(edited := first.corpus.read_bytes() + b"\n")
    assert signloom.demo(tmp_path).corpus.read_bytes() == edited
    first.report.write_text("my own")
    with pytest.raises(UsageError, match="--overwrite"):
        signloom.demo(tmp_path)
    assert first.report.read_text() == (tmp_path / "model/notes.txt").read_text() == "my own"
