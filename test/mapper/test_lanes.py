"""Lanes on invented roads, whose answers are known from how they were laid out."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy.special import logit

from dev.map_scores import RANGE
from mambamap_ros import Mapper
from mambamap_ros.data.lanes import Direction, SideKind
from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.evaluation.lanes import LaneScorer, Measure
from mambamap_ros.export import jsonl
from mambamap_ros.geometry.area import Area
from mambamap_ros.geometry.poses import planar_pose, transform_points
from mambamap_ros.mapper.lanes.dense_reading import with_dense_output
from mambamap_ros.mapper.lanes.finder import LaneFinder
from mambamap_ros.mapper.lanes.road_grid import CELL_M, NOT_ROAD, ROAD, UNKNOWN, road_grid
from mambamap_ros.model.dense.dense_head import CHANNELS, DenseMaps
from mambamap_ros.model.grid import cell_centres
from mambamap_ros.sources.datasets import open_dataset

from support.invented_roads import STREET, THREE_LANES, along_x, circle, drive, element, laps, straight, with_stop_line
from support.tiny import TRACED, tiny_network

HERE = planar_pose(0, 0, 0)
BEHIND = Area(shapely.box(-30, -15, -5, 15))


def with_lanes(local_maps):
    finder = LaneFinder()
    return [finder.with_lanes(finder.follow(local_map)) for local_map in local_maps]


def seen(world, pose=HERE):
    return with_lanes(drive(world, [pose]))[0]


def ahead_in_world(local_map):
    return transform_points(local_map.ego_pose, local_map.ego_lane.ahead())[:, :2]


def kerb(*points, id=0):
    return element(Label.BOUNDARY, *points, id=id)


def test_the_ego_lane_has_its_sides_and_neighbours_wherever_the_vehicle_is_in_it():
    local_map = seen(THREE_LANES, planar_pose(0, 0.7, 0.1))
    ego, by_id = local_map.ego_lane, {lane.id: lane for lane in local_map.lanes}
    path, (left, right) = ahead_in_world(local_map), ego.sides_at()
    assert abs(path[:, 1]).max() < 0.03 and abs(path[0, 0]) < 0.05 and path[-1, 0] > 26
    assert ego.widths == pytest.approx(3.5, abs=0.06) and ego.direction is Direction.FORWARD and len(by_id) == 3
    assert (left.kind, left.element, right.kind, right.element) == (SideKind.SOLID, 3, SideKind.DASHED, 2)
    beside = by_id[left.neighbour]
    assert not beside.ego and beside.direction is Direction.UNKNOWN
    assert [(side.kind, side.neighbour) for side in beside.sides_at()] == [(SideKind.KERB, None), (left.kind, ego.id)]


def test_a_side_is_cut_where_its_marking_changes_and_a_double_line_is_as_strict_as_its_stricter_half():
    points = [(x, 1.75) for x in range(-30, 31, 2)]
    changing = element(Label.DIVIDER, *points).marked([Marking.DASHED] * 20 + [Marking.SOLID] * 11)
    double = [along_x(Label.DIVIDER, -1.75, marking=Marking.DASHED), along_x(Label.DIVIDER, -2, marking=Marking.SOLID)]
    (blank,) = drive(double, [HERE])
    ego = with_lanes([replace(blank, elements=[*blank.elements, changing])])[0].ego_lane
    assert changing.marking is Marking.UNKNOWN and [side.kind for side in ego.right] == [SideKind.SOLID]
    assert [side.kind for side in ego.left] == [SideKind.DASHED, SideKind.SOLID] and 7 <= ego.left[0].end <= 10


def test_ids_last_through_a_lane_change_and_the_lane_that_was_left_keeps_its_direction():
    maps = with_lanes(drive(THREE_LANES, [planar_pose(4 * n, -0.5 * n, -0.12) for n in range(8)]))
    first, last = maps[0].ego_lane, maps[-1].ego_lane
    assert len({lane.id for each in maps for lane in each.lanes}) == 3
    assert last.id == first.sides_at()[1].neighbour and last.sides_at()[0].neighbour == first.id
    assert {lane.id for lane in maps[-1].lanes if lane.direction is Direction.FORWARD} == {first.id, last.id}


def test_a_stop_line_and_a_crossing_come_with_the_lanes_that_they_cross():
    before, after = with_lanes(with_stop_line(drive(STREET, straight(30, 35)), (46, -2), (46, 1.5)))
    ego, other = after.lanes
    assert [(each.id, each.start) for each in ego.stop_lines] == [(before.stop_lines[0].id, pytest.approx(11))]
    assert not other.stop_lines and ego.sides_at()[0].kind is SideKind.UNKNOWN
    for lane in after.lanes:
        assert [(each.id, each.start, each.end) for each in lane.crossings] == [pytest.approx((4, 13, 17))]


@pytest.mark.parametrize(("width", "place", "centre"), [(7, 2.0, 1.75), (7, 5.0, 5.25), (4, 1.6, 2), (6.6, 3.4, 3.3)])
def test_an_unmarked_road_is_read_by_where_the_vehicle_drives(width, place, centre):
    local_map = seen([along_x(Label.BOUNDARY, 0), along_x(Label.BOUNDARY, width)], planar_pose(0, place, 0))
    assert ahead_in_world(local_map)[:, 1] == pytest.approx(centre, abs=0.05)


def test_it_goes_round_a_roundabout_smoothly():
    for local_map in with_lanes(drive([circle(Label.BOUNDARY, 10, 1), circle(Label.BOUNDARY, 15, 2)], laps(0.2, 12.5))):
        path = ahead_in_world(local_map)
        turns = np.diff(np.unwrap(np.angle(np.diff(path @ [1, 1j]))))
        assert len(path) > 35 and abs(np.linalg.norm(path, axis=1) - 12.5).max() < 0.3 and abs(turns).max() < 0.08


def junction(far_side):
    corners = [kerb((-50, y), (8, y), (12, y + 4 * side), (12, 40 * side)) for y, side in ((-1.75, -1), (5.25, 1))]
    return [*corners, along_x(Label.DIVIDER, 1.75, end=8), *far_side]


def test_it_goes_straight_over_a_crossroads_and_ends_before_the_kerb_of_a_t_junction():
    beyond = [kerb((60, y), (24, y), (20, y + 4 * side), (20, 40 * side)) for y, side in ((-1.75, -1), (5.25, 1))]
    local_map = seen(junction([*beyond, along_x(Label.DIVIDER, 1.75, start=24)]))
    assert local_map.ego_lane.centre[-1, 0] > 26 and abs(local_map.ego_lane.centre[:, 1]).max() < 0.15
    assert {side.kind for side in local_map.ego_lane.sides_at(16)} == {SideKind.VIRTUAL}
    path = seen(junction([kerb((20, -40), (20, 40))])).ego_lane.ahead()
    assert 14 < path[-1, 0] < 19.6 and abs(path[:, 1]).max() < 0.5


def test_a_lane_that_ends_runs_into_its_neighbour():
    world = [along_x(Label.BOUNDARY, 1.75), along_x(Label.DIVIDER, -1.75, end=0)]
    ego, ending = seen([*world, kerb((-50, -5.25), (2, -5.25), (22, -1.75), (50, -1.75))], planar_pose(-5, 0, 0)).lanes
    assert ending.successors == [ego.id] and not ego.successors


def test_there_is_no_ego_lane_without_a_line_to_go_by_and_none_where_no_camera_has_looked():
    assert not seen([]).lanes and not seen([kerb((10, -9), (10, 9))]).lanes
    assert not seen([replace(each, score=0.1) for each in THREE_LANES]).lanes
    (local_map,) = with_lanes(replace(each, unseen=BEHIND) for each in drive(THREE_LANES, [HERE]))
    assert local_map.ego_lane.centre[0, 0] > -5


def test_among_random_lines_the_ego_lane_never_crosses_a_boundary_and_every_reference_holds():
    rng, (blank,), finder, found = np.random.default_rng(0), drive([], [HERE]), LaneFinder(), 0
    for _ in range(150):
        walks = rng.normal((3, 0), rng.choice([0.1, 1, 4]), (6, 12, 2)).cumsum(axis=1) + rng.normal(
            (-15, 0), 5, (6, 1, 2)
        )
        lines = [
            element(list(Label)[rng.integers(3)], *walk, id=n, score=rng.uniform(0.3, 1))
            for n, walk in enumerate(walks)
        ]
        local_map = finder.with_lanes(finder.follow(replace(blank, elements=lines)), min_score=0.5)
        ids = [lane.id for lane in local_map.lanes]
        for lane in local_map.lanes:
            sides = [*lane.left, *lane.right]
            assert np.isfinite(lane.centre).all() and (lane.widths > 0).all() and ids.count(lane.id) == 1
            assert {*lane.successors, *(side.neighbour for side in sides)} <= {*ids, None} - {lane.id}
            assert all(side.element is None or lines[side.element].score >= 0.5 for side in sides)
        if ego := local_map.ego_lane:
            kerbs, found = [each.points for each in lines if each.label is Label.BOUNDARY], found + 1
            assert not shapely.LineString(ego.ahead()).intersects(shapely.MultiLineString(kerbs))
        assert road_grid(local_map).shape == (120, 240)
    assert found > 50


def dense_output():
    """Of `THREE_LANES`, with the left divider solid from x = 10, and a stop line over the right lane at x = 15."""
    x, y = np.moveaxis(cell_centres((48, 96), RANGE), -1, 0)
    dense = np.zeros((48, 96, CHANNELS), np.float32)
    maps = DenseMaps.of(dense)
    maps.road[:], maps.dashed[:] = 4 * (5.25 - abs(y)).clip(-1, 1), np.where(y > 0, 4 * np.sign(10 - x), 0.7)
    maps.divider[..., 0] = logit(0.01 + 0.9 * np.exp(-2 * (abs(y) - 1.75) ** 2))
    maps.stop_line[..., 0] = logit(0.01 + 0.9 * np.exp(-2 * (x - 15) ** 2) * (abs(y + 3.5) < 1.75))
    maps.stop_line[..., 1], maps.stop_line[..., 3] = 15 - x, -1
    return dense


def cell(grid, x, y):
    return grid[int((y + 15) / CELL_M), int((x + 30) / CELL_M)]


def test_a_dense_output_gives_markings_stop_lines_and_the_road():
    lines = [replace(each, points=np.linspace(*each.points, 20)) for each in seen(THREE_LANES).elements]
    (local_map,) = with_lanes([with_dense_output(replace(seen([]), elements=lines, unseen=BEHIND), dense_output())])
    ego = local_map.ego_lane
    assert [ego.sides_at(x)[0].kind for x in (0, 22)] == [SideKind.DASHED, SideKind.SOLID]
    assert ego.sides_at()[1].kind is SideKind.UNKNOWN  # Two chances in three are too few for a lane change.
    (stopping,) = [lane for lane in local_map.lanes if lane.stop_lines]
    assert stopping.id == ego.sides_at()[1].neighbour and stopping.stop_lines[0].start == pytest.approx(15, abs=0.1)
    grid = road_grid(local_map)
    assert [cell(grid, *at) for at in ((20, 4), (20, 12), (-20, 0))] == [ROAD, NOT_ROAD, UNKNOWN]


def test_from_lines_alone_the_road_ends_at_a_boundary_and_what_was_not_seen_is_unknown():
    grid = road_grid(replace(seen([along_x(Label.BOUNDARY, -2)]), unseen=BEHIND))
    places = ((5, 12), (5, -1.5), (0, -2.5), (5, -9), (-20, 3))
    assert [cell(grid, *at) for at in places] == [ROAD, ROAD, NOT_ROAD, UNKNOWN, UNKNOWN]
    assert (road_grid(seen([])) == UNKNOWN).all()


def test_lanes_come_back_from_a_file(tmp_path):
    (local_map,) = with_lanes(with_stop_line(drive([*THREE_LANES, STREET[3]], straight(35, 35)), (46, -2), (46, 1.5)))
    (tmp_path / "maps.jsonl").write_text(line := jsonl.to_line(local_map))
    (read,) = jsonl.read(tmp_path / "maps.jsonl")
    assert jsonl.to_line(read) == line and read.ego_lane.left == local_map.ego_lane.left
    assert read.elements[1].marking is Marking.DASHED and read.ego_lane.stop_lines and read.ego_lane.crossings


def test_each_measure_counts_its_own_fault():
    truths = list(with_stop_line(drive(THREE_LANES, straight(0, 30)), (40, -2), (40, 2)))

    def scores(world):
        scorer = LaneScorer()
        for ours, truth in zip(with_lanes(drive(world, straight(0, 30))), truths, strict=True):
            scorer.add(ours, truth.elements, [line.points for line in truth.stop_lines])
        return [hits / of for hits, of in map(scorer.result().get, Measure)]

    assert scores(THREE_LANES) == [1, 1, 1, 1, 0, 0]
    assert scores([replace(each, points=np.add(each.points, (0, 0.7))) for each in THREE_LANES]) == [0, 1, 1, 1, 0, 0]
    assert scores([replace(each, marking=Marking.DASHED) for each in THREE_LANES[1:]]) == [1, 1, 0.5, 0.5, 1, 0]
    assert scores([]) == [0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("changes", [(), TRACED], ids=["lines alone", "dense"])
def test_the_mapper_reads_a_dense_output_if_there_is_one_and_finds_lanes_only_when_asked(
    rendered, changes, monkeypatch
):
    monkeypatch.setattr("mambamap_ros.mapper.mapper.detections", lambda *_: seen(STREET[:3]).elements)
    mapper, scene = Mapper(tiny_network(*changes), tracking=False), open_dataset(rendered)[0]
    local_map = mapper.step(scene.frame(0))
    assert (local_map.road is not None) == bool(changes) and len(local_map.lanes) == 2
    mapper.finds_lanes = False
    assert not mapper.step(scene.frame(1)).lanes
