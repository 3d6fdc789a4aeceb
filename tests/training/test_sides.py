from dataclasses import replace

import numpy as np
import pytest
import torch

from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus
from signloom.inputs.keypoints import KeypointInput
from signloom.inputs.signs import Clips
from signloom.models import folder


@pytest.fixture(scope="module")
def model_and_signs(toy_model, toy_corpus):
    model = folder.load(toy_model, torch.device("cpu"))
    clips = [clip for clip in read_corpus(toy_corpus).clips if clip.signer == "signer-1"][:40]
    return model, model.settings.input.open([clip.source for clip in clips]).batch(range(40))


def test_a_clip_and_its_mirror_image_read_alike(model_and_signs):
    model, signs = model_and_signs
    [own], [mirrored] = model.encode(signs), model.encode(signs.mirrored(torch.ones(40).bool()))
    assert torch.allclose(own.states[own.mask], mirrored.states[own.mask], atol=1e-4)


@torch.inference_mode()
def test_a_new_signer_is_read_the_right_way_round(model_and_signs):
    model, signs = model_and_signs
    [chosen], as_given = model.encode(signs), model.networks[0].encoder(signs)
    same = ((chosen.states - as_given.states).abs() * chosen.mask[..., None]).amax((1, 2)) < 1e-3
    assert same.sum() >= 38


def test_a_trained_model_turns_each_unnamed_clip_by_itself(model_and_signs, toy_corpus):
    """Signer 4 is left-handed."""
    model, records = model_and_signs[0], read_corpus(toy_corpus).clips[100::100]
    clips = model.settings.input.open([clip.source for clip in records])
    assert (model.right_lead(clips.batch(range(4))) > 0).tolist() == [True, True, False, True]
    model.settings.input.lead_alike(clips, [None] * 4, model.right_lead)
    assert (model.right_lead(clips.batch(range(4))) > 0).all()


@pytest.mark.parametrize("others", [0.7, -0.7])
def test_a_signer_with_no_clear_lead_follows_the_others(monkeypatch, others):
    leads = torch.tensor([others, -others / 20])
    monkeypatch.setattr("signloom.inputs.normalise.right_lead", lambda *_: leads)
    kind = KeypointInput(parts=("hands",), lead_with_right="learnt")
    clips = Clips(kind, [(np.ones((3, 42, 2), np.float32), ())] * 2)
    kind.lead_alike(clips, ["ana", "ben"])
    assert [clips.read(index)[0, 0, 0] for index in range(2)] == [np.sign(others)] * 2


@pytest.mark.parametrize("named", [True, False])
def test_left_handed_training_clips_are_turned(tmp_path, named):
    def opened(name, left_handed, turn):
        table = generate(tmp_path / name, signers=3, clips_per_signer=4, left_handed=left_handed)
        records, kind = read_corpus(table).clips, KeypointInput(lead_with_right="learnt")
        records = records if named else [replace(clip, signer=None) for clip in records]
        clips = kind.open([clip.source for clip in records])
        if turn:
            kind.lead_alike(clips, [clip.signer for clip in records])
        hands, seen = clips.batch(range(12)).hands()
        moved = hands.mean(3).diff(dim=1).norm(dim=-1) * (seen[:, 1:] & seen[:, :-1])
        return np.sign(moved.view(3, -1, 2).sum(1).diff()[:, 0].numpy()).tolist()

    left_handed = [2] if named else [1, 2, 3]
    assert opened("a", left_handed, False) == ([1, -1, 1] if named else [-1, -1, -1])
    assert opened("b", left_handed, True) == [1, 1, 1]
