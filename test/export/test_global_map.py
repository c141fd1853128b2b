from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import shapely

from dev.map_scores import RANGE, doubled_metres, score_windows
from mambamap_ros.data.local_map import Label
from mambamap_ros.geometry.polylines import resample
from mambamap_ros.geometry.poses import make_pose, planar_pose
from mambamap_ros.mapper.tracking.tracker import Tracker
from mambamap_ros.sources.datasets import open_dataset

from support.invented_roads import (
    CROSSING,
    RING_ROAD,
    STREET,
    along_x,
    drive,
    element,
    laps,
    merged,
    moved_by,
    straight,
    true_maps,
)

DIVIDER, BOUNDARY = Label.DIVIDER, Label.BOUNDARY


def length(line):
    return shapely.LineString(line.points).length


def assert_is_the_street(elements, within=0.1, span=(-30, 130)):
    crossing, *lines = sorted(elements, key=lambda e: (e.label is not Label.CROSSING, e.points[:, 1].mean()))
    assert [line.label for line in lines] == [BOUNDARY, DIVIDER, BOUNDARY]
    for line, y in zip(lines, (-2, 1.5, 5), strict=True):
        assert abs(line.points[abs(line.points[:, 0] - 50) < 50, 1] - y).max() < within
        assert length(line) == pytest.approx(span[1] - span[0], abs=1 + 20 * within)
    assert shapely.Polygon(crossing.points).hausdorff_distance(shapely.Polygon(CROSSING.points)) < 2 * within


@pytest.mark.parametrize("name", ["scene-0523", "scene-0916"])
def test_the_truth_of_a_real_drive_gives_the_real_map(shared, name):
    truths = true_maps(*open_dataset(shared / "data" / "nuscenes-mini", [name]))
    elements = merged(truths).elements()
    result = score_windows(elements, truths)
    assert np.mean([ap for label, ap in result.class_ap.items() if result.truth_counts[label]]) >= 95
    assert doubled_metres(elements) == 0


def test_the_truth_of_a_bend_with_a_crossing_gives_its_map():
    truths = drive([*RING_ROAD, replace(CROSSING, points=CROSSING.points - (10, 0))], laps(0.5))
    assert min(score_windows(merged(truths).elements(), truths).class_ap.values()) >= 95


def test_a_careless_model_gives_each_line_once_and_with_less_noise():
    rng, ids = np.random.default_rng(0), count()

    def careless(line):
        """With a new id, shifted, drawn either way, and at times missed, split in two or repeated."""
        points = (line.points if line.closed else resample(line.points, 20)) + rng.normal(0, 0.3, 2)
        points, fate = points[:: rng.choice([1, -1])], rng.integers(8)
        pieces = [] if fate == 0 else [points[:9], points[11:]] if fate == 1 and not line.closed else [points]
        found = [element(line.label, *piece, id=next(ids), score=0.8) for piece in pieces]
        return found + [element(line.label, *(points + 0.6), id=next(ids), score=0.4)] * int(fate == 2)

    maps = []
    for local_map in drive(STREET, straight()):
        ghost = element(DIVIDER, *rng.uniform(-14, 14, (2, 2)), id=next(ids))
        maps.append(replace(local_map, elements=[ghost, *(e for line in local_map.elements for e in careless(line))]))
    elements = merged(maps).elements()
    assert_is_the_street(elements, within=0.5)
    y = np.concatenate([resample(line.points, 100)[:, 1:] for line in elements if not line.closed])
    assert np.sqrt(np.mean(abs(y - (-2, 1.5, 5)).min(axis=1) ** 2)) < 0.2


@pytest.mark.parametrize("ghost", [along_x(DIVIDER, 10, -10, 10), replace(CROSSING, points=CROSSING.points - (40, 8))])
@pytest.mark.parametrize("frames", [[0], [10], [20], [9, 10]])
def test_what_is_seen_only_briefly_is_left_out(ghost, frames):
    maps = drive(STREET, straight())
    for index in frames:
        maps[index].elements.append(replace(ghost, id=9, points=ghost.points - (5 * (index - frames[0]), 0)))
    assert_is_the_street(merged(maps).elements())


def test_a_line_that_the_tracker_keeps_alive_was_still_seen_only_once():
    tracker, maps = Tracker(RANGE), drive(STREET[:3], [planar_pose(x, 0, 0) for x in range(0, 100, 15)])
    maps[-2].elements.append(along_x(DIVIDER, 10, -10, 14))
    tracked = [replace(m, elements=tracker.update(m.elements, m.stamp_ns, m.ego_pose)) for m in maps]
    assert len(tracked[-1].elements) == 4 and len(merged(tracked).elements()) == 3


def test_a_line_whose_score_halves_was_still_seen_twice():
    (still,) = drive([], [planar_pose(0, 0, 0)])
    sightings = [replace(still, elements=[along_x(DIVIDER, 2, -20, 20, score=score)]) for score in (0.9, 0.4)]
    assert len(merged(sightings).elements()) == 1


def test_frames_without_a_working_camera_erase_nothing():
    maps = drive(STREET, straight())
    maps[7:15] = [replace(m, elements=[], masked={"front": "blank"}) for m in maps[7:15]]
    assert_is_the_street(merged(maps).elements())


@pytest.mark.parametrize("yaw", [0, np.pi / 2])
def test_sightings_are_weighted_by_their_sigma_across_the_line(yaw):
    (still,) = drive([], [planar_pose(0, 0, yaw)])
    sure = replace(along_x(DIVIDER, 2, -20, 20), sigma=np.full((2, 2), (5, 0.1)))
    unsure = replace(along_x(DIVIDER, 3, -20, 20), sigma=np.full((2, 2), (0.1, 0.3)))
    for order in ([sure, unsure], [unsure, sure]):
        (line,) = merged(replace(still, elements=[seen]) for seen in order).elements()
        offsets = line.points @ (-np.sin(yaw), np.cos(yaw))
        assert offsets == pytest.approx((2 / 0.1**2 + 3 / 0.3**2) / (1 / 0.1**2 + 1 / 0.3**2), abs=0.02)
        assert line.sigma == pytest.approx(np.sqrt(2 / (1 / 0.1**2 + 1 / 0.3**2)), abs=0.01)


def test_sigma_stays_empty_for_a_model_without_it():
    assert {line.sigma.shape for line in merged(drive(STREET, straight(0, 10))).elements()} == {(0, 2)}


def test_dividers_that_meet_end_to_end_and_a_narrow_median_stay_apart():
    world = [along_x(DIVIDER, 2, 0, 20, id=1), along_x(DIVIDER, 2, 20, 50, id=2)]
    world += [along_x(BOUNDARY, 6, 0, 40, id=3), along_x(BOUNDARY, 6.6, 0, 45, id=4)]
    assert sorted(map(length, merged(drive(world, straight(0, 50))).elements())) == pytest.approx(
        [20, 30, 40, 45], abs=0.3
    )


def test_laps_close_each_line_once():
    lines = sorted(merged(drive(RING_ROAD, laps(2.2))).elements(), key=length)
    assert [line.closed for line in lines] == [True, True]
    assert list(map(length, lines)) == pytest.approx([2 * np.pi * 38.5, 2 * np.pi * 42], abs=0.5)


def test_a_line_that_loops_is_cut_so_that_no_part_crosses_itself():
    turn = np.linspace(-4, 4, 200)
    loop = element(BOUNDARY, *np.column_stack([50 + 4 * turn - 12 * np.sin(turn), 10 * np.cos(turn)]))
    maps = [
        replace(m, elements=[replace(loop, points=loop.points - m.ego_pose[:2, 3])])
        for m in drive([], straight(45, 55))
    ]
    lines = merged(maps).elements()
    assert all(shapely.LineString(line.points).is_simple for line in lines)
    assert sum(map(length, lines)) == pytest.approx(length(loop), abs=3)


@pytest.mark.parametrize("drift", [0.5, 1.8])
def test_coming_back_with_drift_doubles_nothing(drift):
    lone = [along_x(DIVIDER, 1.5)]
    back = moved_by(planar_pose(0, drift, 0), drive(lone, straight(100, 0, y=3), first=25))
    lines = merged(drive(lone, straight()) + back).elements()
    passed_twice = shapely.MultiLineString([line.points for line in lines]) & shapely.box(10, -5, 90, 5)
    assert passed_twice.length == pytest.approx(80, abs=0.5)


def test_a_long_stop_does_not_outvote_the_drive():
    wrong = [along_x(DIVIDER, 2.3, id=2), along_x(DIVIDER, 10, 40, 60, id=8), *STREET[::2], CROSSING]
    (stop,) = drive(wrong, [planar_pose(50, 0, 0)])
    waiting = [replace(stop, stamp_ns=10**9 * 5 + index * 10**6) for index in range(400)]
    maps = drive(STREET, straight())
    assert_is_the_street(merged(maps[:11] + waiting + maps[11:]).elements())


def test_a_vehicle_that_never_moves_gets_a_map():
    assert len(merged(drive(STREET, [planar_pose(50, 0, 0)] * 5)).elements()) == 4


def test_utm_coordinates_lose_nothing():
    utm = planar_pose(691_234.5, 5_334_567.8, 2.0)
    elements = merged(moved_by(utm, drive(STREET, straight()))).elements()
    assert_is_the_street([replace(e, points=(e.points - utm[:2, 3]) @ utm[:2, :2]) for e in elements], within=0.002)


def test_a_bridge_does_not_erase_the_road_below():
    above = moved_by(make_pose((0, 0, 7), np.eye(3)), drive([along_x(DIVIDER, 2.2)], straight(100, 0), first=25))
    elements = merged(drive(STREET, straight()) + above).elements()
    assert_is_the_street([e for e in elements if e.heights.max() < 0.1])
    (bridge,) = [e for e in elements if e.heights.min() > 6.9]
    assert bridge.points[:, 1] == pytest.approx(2.2)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: replace(m, fixed_frame="odom"),
        lambda m: replace(m, ego_pose=planar_pose(0, 10, 0) @ m.ego_pose),
        lambda m: replace(m, ego_pose=planar_pose(-100, 1, 0) @ m.ego_pose, stamp_ns=m.stamp_ns + 10**12),
        lambda m: replace(m, stamp_ns=m.stamp_ns - 10**10),
        lambda m: replace(m, ego_pose=planar_pose(105, -105, np.pi / 2) @ m.ego_pose),
    ],
    ids=["fixed frame", "jump", "another day", "earlier", "turned"],
)
def test_poses_that_do_not_belong_together_make_two_parts(change):
    global_map = merged(drive(STREET, straight()) + list(map(change, drive(STREET, straight(105, 120), first=21))))
    first, second = global_map.parts
    assert_is_the_street(first.elements())
    assert [round(length(e)) for e in global_map.elements()] == [75] * 3
    assert global_map.current is second


def test_a_vehicle_that_was_parked_carries_on_its_map():
    later = [replace(m, stamp_ns=m.stamp_ns + 10**12) for m in drive(STREET, straight(52, 102), first=11)]
    assert len(merged(drive(STREET, straight(0, 50)) + later).parts) == 1


def test_a_bag_that_loops_stays_one_map():
    (part,) = merged(drive(STREET, straight()) * 2).parts
    assert_is_the_street(part.elements())


def test_frames_without_a_pose_and_unusable_lines_are_left_out():
    maps = drive(STREET, straight())
    for index in (0, 7, 8, 9):
        maps.insert(index, replace(maps[index], ego_pose=np.eye(4), fixed_frame="", has_pose=False))
    for local_map in maps:
        for label in Label:
            local_map.elements.extend(element(label, (3, 9), end) for end in [(3, 9), (np.nan, 1), (1e12, 0)])
    (part,) = merged(maps).parts
    assert_is_the_street(part.elements())


def test_the_query_is_bounded_and_keeps_the_nearest():
    global_map = merged(drive(STREET, straight()))
    near = global_map.near((100, 1), radius=20)
    assert [round(line.points[0, 1], 1) for line in near] == [1.5, -2, 5]
    assert list(map(length, near)) == pytest.approx([40] * 3, abs=2)
    assert len({line.id for line in global_map.near((50, 0))}) == 4
    budget = len(near[0].points) + len(near[1].points)
    assert [line.id for line in global_map.near((100, 1), 20, max_points=budget)] == [line.id for line in near[:2]]
    assert global_map.near((5000, 0)) == merged([]).near((0, 0)) == []
