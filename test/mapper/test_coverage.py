"""Nothing is published, and nothing votes in the global map, where no camera has looked."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

from mambamap_ros import Label, Mapper
from mambamap_ros.export import jsonl
from mambamap_ros.geometry.area import Area
from mambamap_ros.geometry.camera import BODY_FROM_OPTICAL
from mambamap_ros.geometry.polylines import dotted
from mambamap_ros.geometry.poses import make_pose, planar_pose

from support import bag_cases as cases
from support import invented_roads as roads
from support.tiny import tiny_network

BEHIND, BESIDE, UNDER_THE_NOSE, AHEAD = (-5, 0), (0, 3), (2, 0), (25, 5)
PLACES = np.array([BEHIND, BESIDE, UNDER_THE_NOSE, AHEAD])
AHEAD_ONLY = Area(shapely.box(-31, -16, 31, 16).difference(shapely.Polygon([(0, 0), (40, 25), (40, -25)])))


def maps_with(names, count=1, tracking=True, **camera_fields):
    mapper, maps = Mapper(tiny_network(), min_score=0, tracking=tracking), []
    for index, frame in enumerate(cases.drive(count)):
        images = [
            replace(image, ego_pose=None, camera=replace(image.camera, **camera_fields))
            for image in frame.images
            if image.camera.name in names
        ]
        maps.append(mapper.step(replace(frame, images=images, ego_pose=planar_pose(6 * index, 0, 0))))
    return maps


def test_a_front_camera_maps_a_wedge_and_then_what_it_has_passed():
    first, *_, last = maps_with(["front"], 4)
    assert first.looked_at(PLACES).tolist() == [False, False, True, True]
    x, y = np.concatenate([dotted(element.points, 0.2) for element in first.elements]).T
    assert len(x) and (abs(y) <= (x - 0.5) * 81 / 126 + 0.5).all()
    assert last.looked_at(PLACES).all() and not last.looked_at(np.array([-25.0, 0]))
    assert last.out_of_view.holds(PLACES).tolist() == [True, True, False, False]


def test_a_surround_rig_has_no_blind_ring():
    (only,) = maps_with(cases.RIG)
    assert not only.unseen and not only.out_of_view


def test_a_camera_that_looks_down_does_not_see_far():
    down = make_pose((0.5, 0, 1.5), Rotation.from_euler("y", 30, degrees=True).as_matrix()) @ BODY_FROM_OPTICAL
    (only,) = maps_with(["front"], vehicle_from_camera=down)
    assert only.looked_at(np.array([(2, 0), (8, 0), (11, 0)])).tolist() == [True, True, False]


def test_the_pieces_of_a_line_have_ids_of_their_own():
    (only,) = maps_with(["front", "back"], tracking=False)
    assert len({element.id for element in only.elements}) == len(only.elements) > 0
    middle = Area(shapely.box(-5, -9, 10, 9))
    pieces = roads.along_x(Label.DIVIDER, 2, -30, 30).outside(middle)
    np.testing.assert_allclose([piece.points[:, 0] for piece in pieces], [(-30, -5), (10, 30)], atol=0.11)


def test_a_crossing_that_is_half_seen_stays_closed():
    crossing = replace(roads.CROSSING, points=dotted(roads.CROSSING.points, 1))
    (half,) = crossing.outside(Area(shapely.box(0, 1.5, 60, 9)))
    assert half.closed and shapely.Polygon(half.points).area == pytest.approx(4 * 3.5, abs=0.5)


def test_the_areas_survive_a_file_and_another_process(tmp_path):
    last = maps_with(["front"], 2)[-1]
    (tmp_path / "maps.jsonl").write_text(jsonl.to_line(last))
    for copy in (*jsonl.read(tmp_path / "maps.jsonl"), pickle.loads(pickle.dumps(last))):
        assert copy.unseen.shape.symmetric_difference(last.unseen.shape).area < 0.1 < last.unseen.shape.area
        assert copy.out_of_view.shape.area == pytest.approx(last.out_of_view.shape.area, abs=0.1)


def test_only_ground_in_view_votes_in_the_global_map():
    """Behind the vehicle, this model forgets the true lines and invents another."""
    invented, maps = roads.along_x(Label.DIVIDER, -8, -30, 0, id=9), []
    for each in roads.drive(roads.STREET, roads.straight()):
        seen = [piece for element in each.elements for piece in element.outside(AHEAD_ONLY)]
        maps.append(replace(each, elements=[*seen, invented], out_of_view=AHEAD_ONLY))
    elements = roads.merged(maps).elements()
    assert sorted(element.label.value for element in elements) == ["boundary", "boundary", "crossing", "divider"]
    (divider,) = (element for element in elements if element.label is Label.DIVIDER)
    assert abs(divider.points[:, 1] - 1.5).max() < 0.05 and np.ptp(divider.points[:, 0]) > 110 and divider.score > 0.9
