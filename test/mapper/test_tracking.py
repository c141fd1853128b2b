from dataclasses import replace

import numpy as np
import pytest

from mambamap_ros.data.local_map import Label, MapElement
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.geometry.polylines import resample
from mambamap_ros.geometry.poses import invert, planar_pose, transform_points
from mambamap_ros.mapper.tracking.tracker import Tracker
from mambamap_ros.sources.datasets import open_dataset

RANGE = (60.0, 30.0)
UTM = planar_pose(691_234.5, 5_334_567.8, 2.1)
LANES = (-7.0, -3.5, 0.0, 3.5, 7.0)


def line(corners, score=0.9, label=Label.DIVIDER, sigma=None):
    deviations = np.empty((0, 2)) if sigma is None else np.full((20, 2), sigma)
    return MapElement(0, label, score, resample(np.array(corners, float), 20), deviations)


def lane(y, **keywords):
    return line([(-30, y), (30, y)], **keywords)


def crossing(x, score=0.9):
    return line([(x, -6), (x + 4, -6), (x + 4, 6), (x, 6), (x, -6)], score, Label.CROSSING)


def drive(frames, hz=2, speed=0.0, poses=None):
    tracker = Tracker(RANGE)
    poses = poses or [planar_pose(speed * index / hz, 0, 0) for index in range(len(frames))]
    return [tracker.update(lines, round(i * 1e9 / hz), UTM @ poses[i]) for i, lines in enumerate(frames)]


def noisy_road(rng, frames, hz=2):
    """Five lanes and a crossing from a vehicle at 4 m/s, in any order and drawn from either end."""
    for index in range(frames):
        lines = [lane(y) for y in LANES] + [crossing(20 - 4 * index / hz)]
        lines = [
            replace(
                each, score=rng.uniform(0.6, 1), points=each.points[:: rng.choice([1, -1])] + rng.normal(0, 0.25, 2)
            )
            for each in lines
        ]
        yield sorted((replace(e, points=e.points.clip((-30, -15), (30, 15))) for e in lines), key=lambda e: -e.score)


def score_road(maps, hz):
    evaluator = Evaluator(RANGE)
    for index, lines in enumerate(maps):
        truth = [lane(y) for y in LANES] + [crossing(20 - 4 * index / hz)]
        evaluator.add(lines, [replace(e, id=i) for i, e in enumerate(truth)], planar_pose(4 * index / hz, 0, 0))
    return evaluator.result()


@pytest.mark.parametrize("hz", [2, 10, 30])
def test_ids_last_and_jitter_is_halved(hz):
    frames = list(noisy_road(np.random.default_rng(hz), 20, hz))
    maps = drive(frames, hz, speed=4)
    before, after = score_road(frames, hz), score_road(maps, hz)
    assert {(each.id, each.frames_tracked) for each in maps[-1]} == {(each.id, 20) for each in maps[0]}
    assert after.id_switches == 0 and after.jitter < before.jitter / 2 and after.mean_ap >= before.mean_ap
    assert all([each.score for each in lines] == sorted((each.score for each in lines), reverse=True) for lines in maps)


def test_lines_keep_their_direction_and_rings_stay_closed():
    def direction(each):
        x, y = each.points.T
        return np.sign(x[:-1] @ y[1:] - x[1:] @ y[:-1] if each.label is Label.CROSSING else x[-1] - x[0])

    maps = drive(list(noisy_road(np.random.default_rng(0), 12)), speed=4)
    assert len({(each.id, direction(each)) for lines in maps for each in lines}) == 6
    assert all(each.closed == (each.label is Label.CROSSING) for lines in maps for each in lines)


def test_a_ring_that_is_detected_slightly_open_stays_closed():
    ring = crossing(5)
    ajar = replace(ring, points=np.concatenate([ring.points[:-1], [(5, -5)]]))
    assert [lines[0].closed for lines in drive([[ajar], [ajar], [ring], [ajar]])] == [False, False, True, True]


def test_a_crossing_that_is_detected_off_its_place_keeps_its_width():
    (smoothed,) = drive([[crossing(5, 0.5)], [crossing(7.2, 0.5)]])[-1]
    sides = smoothed.points[abs(smoothed.points[:, 1]) < 3.5, 0]
    assert smoothed.frames_tracked == 2 and abs(sides - (sides.min() + sides.max()) / 2).min() > 1.5


def test_the_first_frame_after_a_reset_is_unchanged_and_has_new_ids():
    tracker, lines = Tracker(RANGE), [lane(0, sigma=0.2), lane(0.1, score=0.5, sigma=1), lane(9, score=0.001, sigma=1)]
    first = tracker.update(lines, 0, UTM)
    tracker.reset()
    second = tracker.update(lines, 1, UTM)
    assert len({each.id for each in first + second}) == 6
    for given, kept in zip(lines, second, strict=True):
        assert kept.points is given.points and kept.sigma is given.sigma
        assert (kept.score, kept.frames_tracked) == (given.score, 1)


@pytest.mark.parametrize(("seconds", "metres"), [(-0.1, 0), (4, 0), (0.1, 500)])
def test_tracks_end_when_time_or_place_jumps(seconds, metres):
    tracker = Tracker(RANGE)
    (first,) = tracker.update([lane(0)], 0, UTM)
    (second,) = tracker.update([lane(0)], round(seconds * 1e9), UTM @ planar_pose(metres, 0, 0))
    assert second.id != first.id


@pytest.mark.parametrize("hz", [2, 30])
def test_an_id_survives_a_short_occlusion_and_no_long_one(hz):
    def hidden_for(seconds):
        return drive(
            [[lane(0), lane(3.5)]] * 2 * hz + [[lane(0)]] * round(seconds * hz) + [[lane(0), lane(3.5)]], hz, 8
        )

    short, long = hidden_for(1.5), hidden_for(3.5)
    assert [(each.id, each.frames_tracked) for each in short[-1]] == [(0, 3.5 * hz + 1), (1, 2 * hz + 1)]
    assert 0.2 < short[-2][1].score < 0.4
    assert [each.id for each in long[-2]] == [0] and [each.id for each in long[-1]] == [0, 2]


def test_a_flicker_fades_within_frames():
    maps = drive([[lane(0)], [lane(0), lane(5)]] + [[lane(0)]] * 2, hz=30)
    assert [sum(each.score >= 0.3 for each in lines) for lines in maps] == [1, 2, 2, 1]


def test_an_unseen_line_is_cut_where_it_leaves_the_range():
    slanted = line([(-30, -10), (10, 10)], sigma=0.3)
    (kept,) = drive([[slanted], [slanted], []], poses=[np.eye(4), np.eye(4), planar_pose(9, 0, 0)])[-1]
    np.testing.assert_allclose(kept.points, resample(np.array([(-30, -5.5), (1, 10)]), 20), atol=1e-4)
    np.testing.assert_allclose(kept.sigma, np.full((20, 2), 0.3))


def test_duplicates_are_dropped_but_a_sure_double_line_and_other_classes_are_not():
    lines = [lane(5, score=1), lane(5.4, score=1), lane(0), lane(0, label=Label.BOUNDARY), lane(0.4, score=0.5)]
    assert [each.id for each in drive([lines, lines])[-1]] == [0, 1, 2, 3]


def test_a_weak_line_is_shown_and_a_negligible_one_is_not():
    maps = drive([[lane(0)]] + [[lane(0), lane(6, score=0.11), lane(-6, score=0.01)]] * 2)
    assert list(map(len, maps)) == [1, 2, 2]


def test_where_two_lines_join_the_longer_keeps_its_id_and_the_other_goes():
    parts = [line([(15, 0), (30, 0)]), line([(-30, 0), (12, 0)])]
    assert [each.id for each in drive([parts, parts, [lane(0)]])[-1]] == [1]


def test_a_line_is_not_drawn_towards_another_part_of_itself():
    near, hook = [(-30, 0), (28, 0)], [(-30, 0), (28, 0), (28, 9), (18, 9)]
    (joined,) = drive([[line(near, sigma=0.05)]] * 10 + [[line(hook, sigma=1.0)]])[-1]
    assert joined.frames_tracked == 11
    np.testing.assert_allclose(joined.points[-3:], line(hook).points[-3:], atol=0.01)


def test_an_end_is_steadied_both_ways_and_never_bent_along_the_edge_of_the_range():
    for end in (9, 11):
        assert drive([[line([(-30, 0), (x, 0)])] for x in (10, 10, 10, end)])[-1][0].points[-1, 0] == pytest.approx(
            10, abs=0.5
        )
    (slanted,) = drive([[line([(-30, -10 + x), (-5 - x, 15)])] for x in (0, 1)], speed=2)[-1]
    np.testing.assert_allclose(slanted.points[:, 1] - slanted.points[:, 0], 21, atol=0.01)


def test_the_surer_point_counts_for_more():
    def after(first, second):
        return drive([[lane(0, sigma=first)], [lane(0.5, sigma=second)]])[-1][0]

    assert after(0.1, 1.0).points[5:15, 1].max() < 0.05 and after(1.0, 0.1).points[5:15, 1].min() > 0.45
    np.testing.assert_allclose(after(0.1, 1.0).sigma[5:15], np.tile([1.0, 0.11], (10, 1)), atol=0.01)


def test_sigma_does_not_shrink_with_repetition_and_follows_its_points():
    sure_behind = replace(lane(0), sigma=np.linspace((0.1, 0.1), (1, 1), 20))
    turned = replace(sure_behind, points=sure_behind.points[::-1], sigma=sure_behind.sigma[::-1])
    (kept,) = drive([[sure_behind]] + [[turned]] * 20)[-1]
    np.testing.assert_allclose(kept.sigma, sure_behind.sigma, atol=1e-4)
    np.testing.assert_allclose(kept.points, sure_behind.points, atol=1e-4)


@pytest.mark.parametrize("hz", [2, 30])
def test_pose_errors_break_no_id_and_do_not_drag_the_lines(hz):
    poses = [np.eye(4)]
    for _ in range(15):
        poses.append(poses[-1] @ planar_pose(8 / hz, 0.2, np.radians(0.5)))
    last = drive([[lane(y) for y in LANES]] * 16, hz, poses=poses)[-1]
    assert sorted(each.id for each in last) == [0, 1, 2, 3, 4]
    assert max(abs(each.points[:, 1] - LANES[each.id]).mean() for each in last) < 0.35


def test_a_small_change_of_the_input_makes_a_small_change_of_the_output():
    rng = np.random.default_rng(1)
    wiggly = [[line(rng.normal(0, 0.2, (7, 2)) + resample(lane(y).points, 7)) for y in LANES] for _ in range(8)]
    nudged = [[replace(e, points=e.points + rng.uniform(-1e-5, 1e-5, (20, 2))) for e in lines] for lines in wiggly]
    for one, other in zip(drive(wiggly, speed=5)[-1], drive(nudged, speed=5)[-1], strict=True):
        np.testing.assert_allclose(one.points, other.points, atol=1e-3)


@pytest.mark.parametrize(("seed", "count"), list(enumerate([3, 4, 12, 20, 30])))
def test_any_lines_give_valid_output(seed, count):
    rng, tracker, pose, labels = np.random.default_rng(seed), Tracker(RANGE), UTM, {}
    shapes = [np.cumsum(rng.normal(0, 5, (count, 2)), axis=0) * (rng.random() > 0.1) for _ in range(12)]
    shapes = [np.concatenate([shape[:-1], shape[:1]]) if rng.random() < 0.3 else shape for shape in shapes]
    for index in range(15):
        pose = pose @ planar_pose(rng.uniform(0, 3), 0, rng.normal(0, 0.2))
        lines = []
        for number in rng.permutation(12)[: rng.integers(13)]:
            points = transform_points(invert(pose) @ UTM, shapes[number])[:, :2].clip((-30, -15), (30, 15))
            sigma = rng.uniform(0, 1, points.shape) if seed % 2 else np.empty((0, 2))
            lines.append(MapElement(0, list(Label)[number % 3], rng.random(), points, sigma))
        tracked = tracker.update(sorted(lines, key=lambda each: -each.score), index * 10**8, pose)
        assert len({each.id for each in tracked}) == len(tracked)
        for each in tracked:
            assert labels.setdefault(each.id, each.label) is each.label
            assert (abs(each.points) <= (30, 15)).all() and 0 <= each.score <= 1
            assert len(each.sigma) == count * (seed % 2) and (each.sigma >= 0).all()


def test_it_finds_the_ids_of_a_real_map_again(shared):
    (scene,) = open_dataset(shared / "data" / "nuscenes-mini", ["scene-0916"])
    tracker, evaluator = Tracker(RANGE), Evaluator(RANGE)
    for index, frame in enumerate(scene.frames()):
        truth = scene.ground_truth(index, RANGE)
        detections = [replace(each, id=0, points=resample(each.points, 20)) for each in truth]
        evaluator.add(tracker.update(detections, frame.stamp_ns, frame.ego_pose), truth)
    result = evaluator.result()
    assert min(result.class_consistent_ap[label] for label in (Label.DIVIDER, Label.BOUNDARY)) > 98
