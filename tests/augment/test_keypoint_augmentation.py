import pytest
import torch
from small_runs import small_run

from signloom.augment.base import ClipRNG
from signloom.augment.keypoints import (
    PROPORTIONS,
    KeypointAugmentation,
    rescale_signing_space,
    reshape_body,
)
from signloom.models.part_encoder import hand_shapes

SPREADS = [name for name in KeypointAugmentation.model_fields if name != "kind"]


@pytest.fixture(scope="module")
def clips(toy_corpus):
    return small_run(toy_corpus).datasets()[0].clips


def rng(*numbers):
    return ClipRNG([(number,) for number in numbers])


def test_a_clips_changes_do_not_depend_on_its_batch(clips):
    changes = KeypointAugmentation(mirror=0.5)
    together = changes.apply(clips.batch(range(8)), rng(*range(8)))
    for index in range(8):
        alone = changes.apply(clips.batch([index]), rng(index))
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
    assert KeypointAugmentation(**nothing).apply(signs, rng(*range(8))) is signs
    amount = 0.4 if name == "swapped_hands" else 0.5
    changed = KeypointAugmentation(**nothing | {name: amount}).apply(signs, rng(*range(8)))
    assert changed.points.isfinite().all()
    assert not (torch.equal(changed.points, signs.points) and torch.equal(changed.seen, signs.seen))


def test_no_change_of_proportions_is_the_same_body(clips):
    signs = clips.batch([0])
    same = reshape_body(signs, torch.zeros(1, PROPORTIONS))
    torch.testing.assert_close(same.points, signs.points)


def test_another_body_points_its_fingers_the_same_way(clips):
    signs = clips.batch([0])
    other = reshape_body(signs, rng(0).normal(PROPORTIONS))
    before, after = (torch.view_as_complex(each.hands()[0]) for each in (signs, other))
    seen = signs.hands()[1]
    ratios = ((after[..., 8] - after[..., 7]) / (before[..., 8] - before[..., 7]))[seen]
    assert ratios.angle().abs().max() < 1e-2
    assert (ratios.abs() - 1).abs().min() > 1e-2


def test_a_larger_signing_space_keeps_hand_shapes(clips):
    signs = clips.batch([0])
    larger = rescale_signing_space(signs, torch.tensor([[0.3, 0.3]]))
    (before, seen), (after, _) = signs.hands(), larger.hands()
    torch.testing.assert_close(
        hand_shapes(after)[0][seen], hand_shapes(before)[0][seen], atol=1e-4, rtol=0
    )
    assert (after.mean(-2).norm(dim=-1) > before.mean(-2).norm(dim=-1))[seen].all()
