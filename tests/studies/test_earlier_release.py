"""A study, paraphrases and edits that release 0.1 made from six generated clips.

The study has two finished runs, one that was stopped at its last checkpoint, and one not begun.
"""

import shutil
from pathlib import Path

import pytest
import tiny_models

import signloom
from signloom.augment.edit.folder import EditFolder
from signloom.augment.paraphrase.file import read_entries
from signloom.corpus.table import read_corpus
from signloom.studies.results import Outcome


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("written-by-0.1.tar.xz"), tmp_path)
    monkeypatch.chdir(tmp_path)


def contents(pattern):
    return {path: path.read_bytes() for path in Path().glob(pattern)}


def test_a_study_resumes_and_keeps_its_models_and_its_edited_report(capsys):
    weights = contents("study/runs/**/weights.safetensors")
    Path("study/tables.tex").write_text("my own")
    for _ in range(2):
        study = signloom.study(
            "study.toml", "corpus/clips.csv", "study", paraphrases="paraphrases.jsonl"
        )
        assert study.failures == [] and len(study.tables["runs"].rows) == 4
    assert "2 of 4 runs are finished" in capsys.readouterr().err
    assert len(weights) == 2 and weights.items() < contents("study/runs/**/weights.*").items()
    assert Path("study/earlier-report/tables.tex").read_text() == "my own"
    first = study.runs[0].folder
    again = [row.hypothesis for row in signloom.evaluate(first, "corpus/clips.csv").rows]
    assert again == [clip.hypothesis for clip in Outcome.load(first).translations]


def test_paraphrases_are_added_to_and_none_is_replaced():
    path = Path("paraphrases.jsonl")
    path.write_text(path.read_text("utf-8").replace("Well,", "Edited,"), "utf-8")
    before = read_entries(path)
    options = {"source": "offered.jsonl", "filter": "paper", "no_holdout": True}
    for _ in range(2):
        assert signloom.paraphrase("corpus/clips.csv", path, **options).kept == 6
        assert read_entries(path)[:4] == before
    signloom.paraphrase("corpus/clips.csv", path, **options, overwrite=True)
    assert "Edited" not in path.read_text("utf-8")


def test_edits_are_found_and_added_to():
    before = contents("edits/**/*.*")
    settings = {"fps": 5, "size": 24, "steps": 2, "guidance": 0}
    model = tiny_models.diffusion_pipeline(Path("pipeline"))
    report = signloom.edit(
        "corpus/videos.csv", "edits", model=model, no_holdout=True, overrides=settings
    )
    assert (report.clips_to_edit, report.edited) == (1, 2)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert all(EditFolder(Path("edits")).videos(read_corpus("corpus/videos.csv").clips, 5))
