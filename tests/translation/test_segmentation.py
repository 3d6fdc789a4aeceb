import tracemalloc
from dataclasses import replace
from itertools import chain, pairwise, repeat

import numpy as np
import pytest
from performances import FPS, GLOSSES, PAUSES, pause, signed, talk, track_of

from signloom.errors import NoSigningError
from signloom.pose import skeleton
from signloom.translation.segmentation import Segmenter, signing_span_s


def stretches(pieces, typical_s, longest_s):
    first, pieces = next(pieces := iter(pieces)), pieces
    return Segmenter(first.fps, typical_s, longest_s).of_stream(chain([first], pieces))


def spans_of(*pieces, typical_s=3, longest_s=10):
    return [each.signed for each in stretches(pieces, typical_s, longest_s)]


@pytest.mark.parametrize("kind", PAUSES)
@pytest.mark.parametrize("every", [1, 2])
def test_each_sentence_between_pauses_is_one_stretch(kind, every):
    track, spans = talk(7, [kind])
    track = replace(track, points=track.points[::every], fps=FPS / every)
    np.testing.assert_allclose(spans_of(track), spans, atol=0.4)


def test_hands_without_a_body_are_cut_too():
    track, spans = talk(4)
    track.points[:, skeleton.BODY] = track.points[:, skeleton.FACE] = np.nan
    np.testing.assert_allclose(spans_of(track), spans, atol=0.4)


def test_a_clip_is_trimmed_alike_whatever_its_neighbours():
    signing, low, held = signed(GLOSSES[0]), pause("lowered", 2), pause("held", 2)
    clips = [(signing, low[:6]), (low[:6], signing), (signing, held[:15]), (held[:15], signing)]
    tracks = [track_of(*parts) for parts in (*clips, (signing[:9],), (low, signing, low), (held,))]
    segmenter = Segmenter(FPS, 3, 10)
    *together, idle = segmenter.of_clips(tracks)
    alone = [next(segmenter.of_clips([track])) for track in tracks[:-1]]
    assert [(s.signed, s.read) for s in together] == [(s.signed, s.read) for s in alone]
    assert together[-1].read[0] == pytest.approx(1, abs=0.4)
    assert isinstance(idle, NoSigningError)


@pytest.mark.parametrize("size", [3, 200])
def test_the_size_of_the_pieces_changes_nothing(size):
    track, _ = talk(6)
    starts = range(0, len(track.points), size)
    pieces = [replace(track, points=track.points[start : start + size]) for start in starts]
    assert spans_of(*pieces) == spans_of(track)
    for stretch in stretches(pieces, 3, 10):
        span = slice(*(round(time_s * FPS) for time_s in stretch.read))
        np.testing.assert_array_equal(stretch.track.points, track.points[span])


@pytest.mark.parametrize("kind", PAUSES)
def test_a_live_sentence_is_given_within_a_second_of_its_end(kind):
    track, spans = talk(3, [kind])
    track, shown = replace(track, points=track.points[::2], fps=FPS / 2), []

    def camera():
        for frame in track.points:
            shown.append(frame)
            yield replace(track, points=frame[None])

    given_s = [len(shown) / track.fps for _ in stretches(camera(), 3, 10)]
    waits_s = np.subtract(given_s, [end_s for _, end_s in spans])
    assert waits_s.max() <= 0.9


def test_a_short_hold_does_not_end_a_sentence():
    points = signed(GLOSSES[1])
    assert len(spans_of(track_of(points[:40], points[[40] * 10], points[40:]))) == 1


def test_signing_without_a_pause_is_cut_into_sentence_sized_pieces_and_none_is_lost():
    track = track_of(*[signed(GLOSSES[1])] * 12)
    spans = spans_of(track, typical_s=3, longest_s=6)
    assert all(1.4 <= end - start <= 6 for start, end in spans)
    assert [a[1] for a, _ in pairwise(spans)] == pytest.approx([b[0] for b in spans[1:]])
    assert (spans[0][0], spans[-1][1]) == pytest.approx((0, track.duration_s), abs=0.3)


@pytest.mark.parametrize("kind", PAUSES)
@pytest.mark.parametrize("seconds", [0.04, 0.5, 20])
def test_a_pause_holds_no_signing(kind, seconds):
    track = track_of(pause(kind, seconds))
    assert (spans_of(track), signing_span_s(track)) == ([], None)


def test_swaying_and_slips_of_the_tracker_are_not_signing():
    points = pause("held", 8)
    points[..., 0] += 40 * np.sin(np.arange(len(points)) / 10)[:, None]
    points[50:53, skeleton.HANDS] += 100
    assert signing_span_s(track_of(points)) is None


def test_fingers_that_move_on_a_still_wrist_are_signing():
    points = pause("held", 3)
    fists = np.arange(len(points)) // 5 % 2 == 0
    points[fists, skeleton.RIGHT_HAND] = points[0, skeleton.RIGHT_HAND.start]
    assert signing_span_s(track_of(points)) == pytest.approx((0, 3), abs=0.2)


def test_memory_does_not_grow_with_the_length():
    track, _ = talk(3)

    def peak(repeats):
        tracemalloc.start()
        count = sum(1 for _ in stretches(repeat(track, repeats), 3, 10))
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == 3 * repeats
        return highest

    assert peak(15) < 1.3 * peak(3)
