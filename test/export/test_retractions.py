"""The global map keeps nothing that a fault has made false, and loses nothing that was right."""

from dataclasses import replace

import numpy as np
import pytest

from mambamap_ros.data.calibration import CAMERAS_SWAPPED, CLOCK_CHANGED, RIG_CHANGED, STALLED, Calibration
from mambamap_ros.data.local_map import Label
from mambamap_ros.geometry.poses import planar_pose

from support import invented_roads as roads

MAPS = roads.drive(roads.STREET, roads.straight())


def stalling(start, end, then):
    """The mapper names it at the second frame."""
    stands = replace(MAPS[start + 1], ego_pose=MAPS[start].ego_pose)
    without = [replace(each, has_pose=False, ego_pose=np.eye(4)) for each in MAPS[start + 2 : end]]
    return [*MAPS[: start + 1], stands, replace(without[0], memory_cleared=STALLED), *without[1:], *then]


def crossings(part):
    return [round(each.points[:, 0].min()) for each in part.elements() if each.label is Label.CROSSING]


def test_a_pose_that_catches_up_after_a_stall_goes_on_in_the_same_part():
    (part,) = roads.merged(stalling(6, 10, MAPS[10:])).parts
    assert crossings(part) == [48]


def test_a_pose_that_goes_on_from_where_it_stalled_begins_a_new_part():
    parts = roads.merged(stalling(6, 10, roads.moved_by(planar_pose(-15, 0, 0), MAPS[10:]))).parts
    assert list(map(crossings, parts)) == [[48], [33]]


def test_a_pose_that_never_moved_leaves_no_lines():
    maps = stalling(0, 8, [])
    assert roads.merged(maps[:2]).elements() and not roads.merged(maps).elements()


@pytest.mark.parametrize("cause", [RIG_CHANGED, CAMERAS_SWAPPED, CLOCK_CHANGED])
def test_the_first_frames_are_dropped_when_their_fault_is_found(cause):
    wrong = roads.drive([roads.along_x(Label.DIVIDER, -9)], roads.straight(0, 20))
    (part,) = roads.merged([*wrong, replace(MAPS[5], memory_cleared=cause), *MAPS[6:]]).parts
    assert len(part.elements()) == 4 and min(each.points[:, 1].min() for each in part.elements()) > -2.1


def test_a_change_of_load_costs_no_map():
    confirmed = [replace(each, calibration=Calibration(state="confirmed")) for each in MAPS[:8]]
    (part,) = roads.merged([*confirmed, replace(MAPS[8], memory_cleared=RIG_CHANGED)]).parts
    assert min(each.points[:, 0].min() for each in part.elements()) < -20
