import json
import shutil
from dataclasses import replace

import pytest
import torch

import signloom
from signloom.corpus.synthetic import Sentence, make_signer, perform
from signloom.errors import SignloomError
from signloom.models import folder
from signloom.models.layers import Dropout
from signloom.pose import skeleton
from signloom.pose.pose_file import write_pose


def test_it_translates_a_signer_it_has_never_seen(toy_model, toy_corpus):
    result = signloom.evaluate(toy_model, toy_corpus)
    assert list(result.signers) == ["signer-1"]
    assert not any(row.seen_signer for row in result.rows)
    assert result.bleu4 > 70
    assert result.gloss_wer < 15


def test_the_face_alone_changes_the_sentence(toy_model, tmp_path):
    translator, right = signloom.load(toy_model), 0
    for signer in (1, 4, 9):  # Signers 4 and 9 are left-handed, and only 4 was in training.
        for question, negated in [(False, False), (True, False), (False, True)]:
            sentence = Sentence("CAT BALL WANT", question=question, negated=negated)
            write_pose(tmp_path / "a.pose", perform(sentence, make_signer(signer)), (512, 512))
            right += translator.translate(tmp_path / "a.pose").text == sentence.text
    assert right >= 8  # The hands are the same in each three, so without the face 3 is the most.


def test_a_mirror_image_gives_the_same_sentence(toy_model, tmp_path):
    sentence = Sentence("CAT BALL WANT")
    track = perform(sentence, make_signer(1))
    selfie = replace(track, points=(track.points[:, skeleton.MIRROR] * [-1, 1]).astype("f4"))
    write_pose(tmp_path / "a.pose", selfie, (512, 512))
    assert signloom.load(toy_model).translate(tmp_path / "a.pose").text == sentence.text


def test_a_moved_folder_works_and_holds_no_pickle_or_path(toy_model, toy_corpus, tmp_path):
    moved = shutil.copytree(toy_model, tmp_path / "elsewhere")
    clip = toy_corpus.parent / "clips" / "signer-1-0001.pose"
    assert signloom.load(moved).translate(clip) == signloom.load(toy_model).translate(clip)
    files = [path for path in moved.glob("[!.]*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors", ".toml", ".md"}
    assert not any(str(toy_corpus.parents[1]).encode() in path.read_bytes() for path in files)
    assert "does not replace an interpreter" in (moved / "README.md").read_text("utf-8")


def test_a_newer_damaged_or_unfinished_folder_is_named(toy_model, tmp_path):
    copy = shutil.copytree(toy_model, tmp_path / "model")
    (copy / folder.WEIGHTS).write_bytes(b"cut short")
    with pytest.raises(SignloomError, match="damaged"):
        folder.load(copy)
    (copy / folder.MANIFEST).write_text(json.dumps({"format": folder.FORMAT + 1}))
    with pytest.raises(SignloomError, match="Upgrade signloom"):
        folder.load(copy)
    (copy / folder.MANIFEST).unlink()
    with pytest.raises(SignloomError, match="no finished model"):
        folder.load(copy)


def test_dropout_drops_its_share_and_differs_each_time():
    first, second = (Dropout(0.25)(torch.ones(100, 200)) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert not torch.equal(first, second)


def test_a_file_from_another_model_is_refused_and_other_line_endings_are_not(toy_model, tmp_path):
    copy = shutil.copytree(toy_model, tmp_path / "model")
    text = (copy / folder.TOKENIZER).read_text("utf-8")
    (copy / folder.TOKENIZER).write_text(text, "utf-8", newline="\r\n")
    assert len(folder.load(copy).text) > 20
    (copy / folder.TOKENIZER).write_text(text.replace("cat", "hen"), "utf-8")
    with pytest.raises(SignloomError, match=r"tokenizer\.json is .* from another model"):
        folder.load(copy)
