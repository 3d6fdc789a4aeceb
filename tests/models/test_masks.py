import pytest
import torch
from small_runs import small_trainer

from signloom.inputs.features import FeatureInput
from signloom.models.sequence_encoder import SequenceEncoderSettings
from signloom.text.tokenizer import PAD


@pytest.fixture(scope="module")
def trainer(toy_corpus):
    trainer = small_trainer(toy_corpus, **{"encoder.dilation": 3})
    trainer.model.eval()
    return trainer


def logits(trainer, batch, previous=None):
    previous = batch.previous if previous is None else previous
    output = trainer.model.networks[0](batch.signs, previous, batch.targets)
    return output.logits[output.targets != PAD]


def test_a_clip_has_the_same_logits_alone_and_among_others(trainer):
    assert {length % 2 for length in trainer.examples.lengths[:6]} == {0, 1}
    alone = torch.cat([logits(trainer, trainer.examples.batch([i])) for i in range(6)])
    together = logits(trainer, trainer.examples.batch(range(6)))
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)


def test_what_the_padding_holds_has_no_say():
    kind = FeatureInput(dimensions=4)
    encoder = SequenceEncoderSettings(width=16).build(kind, 0, False).eval()
    signs = kind.collate([torch.randn(5, 4).numpy()])
    before = encoder(signs)
    signs.values[~signs.mask] = 3
    torch.testing.assert_close(encoder(signs).states[before.mask], before.states[before.mask])


def test_every_frame_counts_and_no_later_token_does(trainer):
    batch = trainer.examples.batch([int((trainer.examples.lengths % 2).argmax())])
    before, [frames] = logits(trainer, batch), batch.signs.lengths
    assert trainer.model.encode(batch.signs)[0].mask.sum() == (frames + 1) // 2
    previous = batch.previous.clone()
    previous[0, 3] += 1
    changed = (logits(trainer, batch, previous) - before).abs().amax(1) > 1e-5
    assert changed.tolist() == [row >= 3 for row in range(len(before))]


def test_a_point_that_is_not_seen_has_no_say(trainer):
    batch = trainer.examples.batch([0])
    batch.signs.seen[:, 4:9, :21] = batch.signs.seen[:, 6:12, 42:] = False
    before = logits(trainer, batch)
    batch.signs.points[~batch.signs.seen] = 3
    torch.testing.assert_close(logits(trainer, batch), before)
