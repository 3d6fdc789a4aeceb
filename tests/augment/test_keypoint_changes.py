import pytest
import torch
from small_runs import small_trainer

from signloom.augment import body
from signloom.augment.dice import Dice
from signloom.augment.keypoint_changes import KeypointChanges
from signloom.models.part_features import hand_shapes

SPREADS = [name for name in KeypointChanges.model_fields if name != "kind"]


@pytest.fixture(scope="module")
def clips(toy_corpus):
    return small_trainer(toy_corpus).train.clips


def dice(*numbers):
    return Dice([(number,) for number in numbers])


def test_a_clips_changes_do_not_depend_on_its_batch(clips):
    changes = KeypointChanges(mirror=0.5)
    together = changes.apply(clips.batch(range(8)), dice(*range(8)))
    for index in range(8):
        alone = changes.apply(clips.batch([index]), dice(index))
        length = int(alone.lengths[0])
        assert together.lengths[index] == length
        assert torch.equal(together.seen[index, :length], alone.seen[0, :length])
        assert not together.seen[index, length:].any()
        torch.testing.assert_close(
            together.points[index, :length], alone.points[0, :length], atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("name", SPREADS)
def test_each_spread_changes_the_batch_and_zero_does_not(clips, name):
    signs, nothing = clips.batch(range(8)), dict.fromkeys(SPREADS, 0)
    assert KeypointChanges(**nothing).apply(signs, dice(*range(8))) is signs
    changed = KeypointChanges(**nothing | {name: 0.5}).apply(signs, dice(*range(8)))
    assert changed.points.isfinite().all()
    assert not (torch.equal(changed.points, signs.points) and torch.equal(changed.seen, signs.seen))


def test_no_change_of_proportions_is_the_same_body(clips):
    signs = clips.batch([0])
    same = body.reshape(signs, torch.zeros(1, body.PROPORTIONS))
    torch.testing.assert_close(same.points, signs.points)


def test_another_body_points_its_fingers_the_same_way(clips):
    signs = clips.batch([0])
    other = body.reshape(signs, dice(0).normal(body.PROPORTIONS))
    (before, seen), (after, _) = signs.hands(), other.hands()
    ratios = ((after[..., 8] - after[..., 7]) / (before[..., 8] - before[..., 7]))[seen]
    assert ratios.angle().abs().max() < 1e-2
    assert (ratios.abs() - 1).abs().min() > 1e-2


def test_a_larger_signing_space_keeps_hand_shapes(clips):
    signs = clips.batch([0])
    larger = body.rescale_signing_space(signs, torch.tensor([[0.3, 0.3]]))
    (before, seen), (after, _) = signs.hands(), larger.hands()
    torch.testing.assert_close(
        hand_shapes(after)[0][seen], hand_shapes(before)[0][seen], atol=1e-4, rtol=0
    )
    assert (after.mean(-1).abs() > before.mean(-1).abs())[seen].all()
