"""The built-in studies from end to end, on generated signers and with tiny models."""

import json
import os
from dataclasses import replace

import loopback
import pytest
import tiny_models
from llm_servers import scripted_llm  # noqa: F401
from small_runs import TINY, as_options

import signloom
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus, write_corpus

pytestmark = pytest.mark.acceptance


def column(table, name):
    return [row[name] for row in table.rows]


def last_check(model):
    return json.loads((model / "curves.json").read_bytes())["checks"][-1]


def test_the_sdda_study_makes_its_four_tables(tmp_path):
    videos = generate(tmp_path / "corpus", signers=9, clips_per_signer=1, video=True)
    clips = read_corpus(videos).clips
    write_corpus(videos, [replace(c, signer=f"Signer0{c.signer[-1]}") for c in clips])
    signloom.edit(
        videos,
        tmp_path / "edits",
        model=tiny_models.diffusion_pipeline(tmp_path / "pipeline"),
        dev_signers=["Signer02", "Signer06", "Signer09"],
        overrides={"fps": 5, "size": 24, "steps": 2, "protect": "features", "appearance": "frame"},
    )
    small = {"input.size": 32, "input.fps": 5, "encoder.weights": "random", "search.beams": 1}
    small |= {"decoder.name": str(tiny_models.language_model(tmp_path / "mbart"))}
    small |= {"mixed_precision": False, "batch_size": 2, "steps": 1}
    out = tmp_path / "out"
    study = signloom.study(
        "sdda", videos, out, edits=tmp_path / "edits", seeds=[0], overrides=small
    )

    assert study.failures == [] and len(study.runs) == 23
    assert [len(study.tables[f"table-{n}"].rows) for n in (2, 3, 4, 5)] == [10, 15, 4, 5]
    assert len(list((out / "stages").iterdir())) == 2 * 4, "two early stages for each fold"
    for run in study.runs:
        assert ("train_consistency" in last_check(run.folder)) == (run.condition != "mmtlb")
    page = study.report.read_text("utf-8")
    assert "no published figure" in page and "Published BLEU" not in page


def test_the_paraphrase_study_makes_its_two_tables(toy_corpus, tmp_path, scripted_llm):  # noqa: F811
    clips = read_corpus(toy_corpus).clips[::8]
    write_corpus(tmp_path / "clips.csv", clips)
    lines = [json.dumps({"text": c.text, "paraphrases": [f"Well then {c.text}"]}) for c in clips]
    (tmp_path / "p.jsonl").write_text("\n".join(lines), encoding="utf-8")
    marks = {"fidelity": 3, "language_quality": 8}
    scripted_llm.respond = lambda data: marks if "translation" in data else {"better": "tie"}
    small = {"encoder.width": 32, "decoder.width": 32, "mixed_precision": False}
    study = signloom.study(
        "paraphrase",
        tmp_path / "clips.csv",
        tmp_path / "out",
        paraphrases=tmp_path / "p.jsonl",
        seeds=[0, 1],
        overrides=small | {"steps": 4, "checks": 1, "batch_size": 4},
        judge="judge",
        base_url=scripted_llm.url,
    )
    assert study.failures == []
    for table in ("table-3", "judge"):
        assert column(study.tables[table], "Condition") == ["Signformer", "With paraphrases"]
    for run in study.runs:
        words = (run.folder / "tokenizer.json").read_text("utf-8").lower()
        assert ("well" in words) == (run.condition == "paraphrases")


def test_two_nodes_share_out_a_study_and_get_the_models_of_one(toy_corpus, tmp_path):
    table = tmp_path / "clips.csv"
    write_corpus(table, read_corpus(toy_corpus).clips[:300:5])
    call = "study", "robustness", table, "--only=none", "--seed=0", *as_options(TINY)
    caches = [os.environ["SIGNLOOM_CACHE"]] * 2
    job = loopback.torchrun_nodes(*call, "-o", tmp_path / "two", caches=caches)
    first, second = loopback.outputs(job)
    assert "The report is in" in first and second == ""

    one = signloom.study(
        "robustness", table, tmp_path / "one", only=["none"], seeds=[0], overrides=TINY
    )
    assert len(one.runs) == 3
    for run in one.runs:
        other = tmp_path / "two" / run.folder.relative_to(tmp_path / "one")
        assert len(list((other / "tensorboard").iterdir())) == 1, "it was trained twice"
        loss = last_check(run.folder)["train_translation"]
        assert last_check(other)["train_translation"] == pytest.approx(loss, rel=1e-3)


def test_the_demo_ends_with_a_report_and_can_be_run_twice(tmp_path, cli):
    assert "synthetic" in cli("demo", "-o", tmp_path).stdout
    weights = (tmp_path / "model/weights.safetensors").read_bytes()
    demo = signloom.demo(tmp_path)
    assert (demo.model / "weights.safetensors").read_bytes() == weights
    assert demo.test.bleu4 > 50
    page = demo.report.read_text("utf-8")
    assert "synthetic" in page and f"{demo.test.bleu4:.2f}" in page and "Seen and unseen" in page
    row = demo.test.rows[0]
    assert signloom.load(demo.model).translate(row.clip.source.path).text == row.hypothesis
