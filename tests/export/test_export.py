"""The folder that `export` writes, and what it refuses."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import signloom
from signloom.errors import SignloomError, UsageError
from signloom.exporting import libraries, site
from signloom.exporting.spelling import FreeText
from signloom.pose.loading import load_track
from signloom.text.tokenizer import Pieces, Subwords, Words

SENTENCES = ["Rain tomorrow, 3 °C.", "rain tomorrow 3 °c", "Sun tomorrow!", "明天下雨。"]
TOKENIZERS = {
    "words": Words().extended(SENTENCES),
    "subwords": Subwords.learn(SENTENCES, 40),
    "pieces": Pieces([("▁tomorrow", -1.0)]).extended(SENTENCES),
}


@pytest.fixture
def no_work(monkeypatch):
    for module, name in (libraries, "download"), (site, "_graphs"):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("The work began."))


def test_the_folder_names_no_signer_and_no_path(ensemble, ensemble_site, toy_corpus):
    private = ["signer-", "Signer08", "clips.csv", "01April", "site-packages", '.py"', sys.prefix]
    private += [ensemble.parent.name, str(toy_corpus.parent), str(Path(signloom.__file__).parent)]
    own = [path for path in ensemble_site.iterdir() if path.is_file()]
    assert {path.suffix for path in own} == {".html", ".css", ".js", ".svg", ".json", ".onnx"}
    for path in own:
        content = path.read_bytes()
        assert not [each for each in private if each.encode() in content], path
    folders = {path.name for path in ensemble_site.iterdir() if path.is_dir()}
    assert folders == {"holistic", "mediabunny", "onnxruntime", ".signloom"}
    assert all(
        (ensemble_site / name / "LICENSE").stat().st_size for name in folders - {".signloom"}
    )


def test_the_libraries_leave_room_for_a_model_in_50_mb(ensemble_site):
    files = [path for path in ensemble_site.rglob("*") if path.suffix != ".onnx"]
    assert sum(path.stat().st_size for path in files) < 28e6


def test_the_graph_is_usable_alone(ensemble, ensemble_site, new_clips):
    import onnxruntime

    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    tables = json.loads((ensemble_site / "site.json").read_bytes())
    session = onnxruntime.InferenceSession(ensemble_site / "translate.onnx")
    points = load_track(new_clips[0].source, tables["model"]["fps"]).points

    def run(points):
        inputs = {"points": points, "decode": np.array(True)}
        sentences, reason = session.run(["sentences", "reason"], inputs)
        return "".join(tables["pieces"][i] for i in sentences[0]).strip(), tables["reasons"][reason]

    wanted = signloom.load(ensemble).translate(new_clips[0].source.path)
    assert run(points) == (wanted.text, wanted.reason)
    assert run(points[:1])[0]
    assert run(points * np.nan) == ("", "Nobody was found in view.")


def test_an_edited_file_is_replaced_only_with_overwrite(exported, ensemble, tmp_path):
    folder = exported(ensemble, tmp_path / "site")
    written = (folder / "style.css").read_bytes()
    (folder / "CNAME").write_text("mine")
    exported(ensemble, folder)
    (folder / "style.css").write_text("mine")
    with pytest.raises(UsageError, match=r"style\.css .* --overwrite"):
        exported(ensemble, folder)
    assert (folder / "style.css").read_text() == "mine"
    exported(ensemble, folder, overwrite=True)
    assert (folder / "style.css").read_bytes() == written
    assert (folder / "CNAME").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"input": {"kind": "pixels"}, "encoder": {"kind": "small-video"}}, "it reads pixels"),
        ({"input": {"kind": "features"}, "encoder": {"kind": "sequence"}}, "it reads features"),
        ({"decoder": {"kind": "pretrained"}}, "it has a pretrained text decoder"),
    ],
)
def test_a_model_that_a_browser_cannot_run_is_refused(toy_model, tmp_path, no_work, change, reason):
    manifest = json.loads((toy_model / "model.json").read_bytes())
    manifest["settings"] |= change
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(UsageError, match=reason):
        signloom.export(tmp_path, tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_other_refusals_come_before_the_work(toy_model, npm, tmp_path, no_work, monkeypatch):
    for around_the_model in toy_model, toy_model.parent:
        with pytest.raises(UsageError, match="names its signers"):
            signloom.export(toy_model, around_the_model, overwrite=True)
    with pytest.raises(SignloomError, match=r"none\.txt"):
        signloom.export(toy_model, tmp_path, phrases=tmp_path / "none.txt")
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(UsageError, match="--overwrite"):
        signloom.export(toy_model, tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SignloomError, match=r"Install Node\.js"):
        signloom.export(toy_model, tmp_path / "site")
    assert [path.name for path in tmp_path.iterdir()] == ["index.html"]


def test_a_package_that_is_not_the_published_one_is_refused(tmp_path):
    (tmp_path / libraries.LIBRARIES[0].archive).write_bytes(b"something else")
    with pytest.raises(SignloomError, match="integrity hash differs"):
        libraries.download(shutil.which("true"), tmp_path)
    with pytest.raises(SignloomError, match="npm could not fetch"):
        libraries.download(shutil.which("false"), tmp_path)


@pytest.mark.parametrize("tokenizer", TOKENIZERS.values(), ids=TOKENIZERS)
def test_pieces_spell_each_sentence_and_keys_join_its_spellings(tokenizer):
    text, encoded = FreeText(tokenizer), [tokenizer.encode(each) for each in SENTENCES]
    assert ["".join(text.pieces[i] for i in ids).strip() for ids in encoded] == SENTENCES
    tokens = torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, encoded)], batch_first=True)
    _, found = text.candidates(tokens[None], torch.zeros(1, 4), torch.tensor([True]))
    keys = found.key[0].tolist()
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3
