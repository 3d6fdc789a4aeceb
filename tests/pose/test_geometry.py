import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from signloom.pose.holistic import geometry
from signloom.pose.holistic.geometry import OneEuroFilter, Region, Tolerance

CENTRE = np.array([100.0, 50.0])


def test_an_upright_crop_is_shifted_and_scaled_with_its_depth():
    points = np.array([[0.0, 0, 0], [10, 5, 2]])
    assert_allclose(Region(CENTRE, 40).to_picture(points, 10), [[80, 30, 0], [120, 50, 8]])


def test_the_top_of_a_turned_crop_is_where_it_was_asked_to_be():
    region = Region.from_radius(CENTRE, np.array([130.0, 50]))
    assert (region.side, region.angle) == (60, pytest.approx(math.pi / 2))
    assert_allclose(region.to_picture(np.array([[5.0, 0], [10, 5]]), 10), [[130, 50], [100, 80]])
    assert_allclose(region.raised(0.1).centre, [106, 50])


def test_pixels_are_cut_from_where_points_are_put_back():
    region, points = Region(CENTRE, 37, 2.1), np.array([[0.0, 0], [3, 200], [224, 17]])
    assert_allclose(np.c_[points, [1] * 3] @ region.matrix(224).T, region.to_picture(points, 224))


def test_the_whole_picture_is_letterboxed():
    corners = Region.whole(200, 100).to_picture(np.array([[0.0, 0], [8, 8]]), 8)
    assert_allclose(corners, [[0, -50], [200, 150]])


def test_a_box_is_measured_along_the_axes_asked_for():
    diagonal = np.array([[0.0, 0], [30, 30]])
    upright = Region.around(diagonal, 0, rise=0.1)
    assert (upright.side, *upright.centre) == pytest.approx((30, 15, 12))
    turned = Region.around(diagonal, math.pi / 4, box_angle=math.pi / 4)
    assert (turned.side, *turned.centre) == pytest.approx((30 * math.sqrt(2), 15, 15))


@pytest.mark.parametrize(
    ("shift", "side", "degrees", "point", "agrees"),
    [
        (19, 139, 39, 44, True),
        (0, 100, 350, 0, True),
        (21, 100, 0, 0, False),
        (0, 141, 0, 0, False),
        (0, 100, -41, 0, False),
        (0, 100, 0, 46, False),
    ],
)
def test_an_earlier_region_is_kept_only_within_every_tolerance(shift, side, degrees, point, agrees):
    earlier = Region(np.array([shift, 0]), side, math.radians(degrees))
    tolerance = Tolerance(degrees=40, shift=0.2, side=0.4, margin=0.1)
    points = np.array([[0, point]])
    assert Region(np.zeros(2), 100).agrees_with(earlier, points, tolerance) == agrees


def test_anchors_run_along_rows_and_match_the_detectors_outputs():
    anchors = geometry.anchors(224, {8: 2, 16: 2, 32: 6})
    assert len(anchors) == 2254 and len(geometry.anchors(128, {8: 2, 16: 6})) == 896
    assert anchors[[0, 1, 2, 56, -1]].tolist() == [[4, 4], [4, 4], [12, 4], [4, 12], [208, 208]]


def test_overlapping_detections_are_averaged_by_score_and_others_kept_apart():
    anchors = np.array([[10.0, 10], [12, 10], [80, 80], [50, 50]])
    offsets = np.tile([0.0, 0, 20, 20, 1, 2], 4)
    scores = np.array([0.9, 0.6, 0.95, 0.4])
    found = geometry.detections(offsets, np.log(scores / (1 - scores)), anchors)
    assert_allclose(found, [[[81, 82]], [[11.8, 12]]])
    assert geometry.detections(offsets, np.full(4, -1.0), anchors) == []


def test_a_point_moves_to_heat_that_is_near_and_sure():
    heatmaps = np.full((16, 16, 4), -50.0)
    heatmaps[5, 6:8, 0] = heatmaps[15, 15, 1] = heatmaps[0, 0, 3] = 9
    heatmaps[5, 6, 2] = -0.1
    points = np.array([[20.0, 24], [20, 24], [20, 24], [-9, 1]])
    assert_allclose(geometry.refined(points, heatmaps, 64), [[26, 20], *points[1:]])


def test_the_filter_stills_jitter_and_follows_a_movement():
    smooth, rng = OneEuroFilter(min_cutoff_hz=0.05, beta=80), np.random.default_rng(0)
    jitter = np.array([smooth(rng.normal(0, 0.2, 2), step / 25, 500) for step in range(100)])
    assert jitter[20:].std(axis=0).max() < 0.1
    assert_allclose(smooth(np.array([100.0, 100]), 4, 500), 100, atol=5)


def test_the_filter_takes_a_repeated_time_as_a_new_start():
    smooth = OneEuroFilter(min_cutoff_hz=1, beta=0)
    smooth(np.zeros(2), 1, 1)
    assert_allclose(smooth(np.ones(2), 1, 1), 1)
    assert_allclose(smooth(np.zeros(2), 1 + 1 / math.tau, 1), 0.5)
