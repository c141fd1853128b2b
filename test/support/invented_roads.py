"""Roads whose lines are known exactly, and drives along them."""

from dataclasses import replace

import numpy as np

from dev.map_scores import RANGE, window
from mambamap_ros.data.lanes import StopLine
from mambamap_ros.data.local_map import Label, LocalMap, MapElement, Marking
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.geometry.poses import invert, planar_pose, transform_points


def element(label, *points, id=0, score=1.0, **fields):
    return MapElement(id, label, score, np.array(points, float), **fields)


def along_x(label, y, start=-100, end=300, **fields):
    return element(label, (start, y), (end, y), **fields)


def circle(label, radius, id):
    angles = np.radians(np.arange(0, 361, 2) % 360)
    return element(label, *radius * np.stack([np.cos(angles), np.sin(angles)], axis=1), id=id)


CROSSING = element(Label.CROSSING, (48, -2), (52, -2), (52, 5), (48, 5), (48, -2), id=4)
STREET = [
    along_x(Label.BOUNDARY, -2, id=1),
    along_x(Label.DIVIDER, 1.5, id=2),
    along_x(Label.BOUNDARY, 5, id=3),
    CROSSING,
]
THREE_LANES = [
    along_x(Label.BOUNDARY, -5.25, id=1),
    along_x(Label.DIVIDER, -1.75, id=2, marking=Marking.DASHED),
    along_x(Label.DIVIDER, 1.75, id=3, marking=Marking.SOLID),
    along_x(Label.BOUNDARY, 5.25, id=4),
]
RING_ROAD = [circle(Label.DIVIDER, 38.5, 1), circle(Label.BOUNDARY, 42, 2)]


def straight(start=0, end=100, y=0):
    return [planar_pose(x, y, 0 if end > start else np.pi) for x in np.linspace(start, end, abs(end - start) // 5 + 1)]


def laps(count, radius=40):
    return [
        planar_pose(radius * np.cos(a), radius * np.sin(a), a + np.pi / 2) for a in np.arange(0, 6.283 * count, 0.2)
    ]


def drive(world, poses, first=0):
    """What a perfect model gives, twice a second."""
    return [
        LocalMap(index * 500_000_000, "base_link", "map", pose, RANGE, (), 0, list(window(world, pose)))
        for index, pose in enumerate(poses, first)
    ]


def with_stop_line(local_maps, *ends):
    """Wherever all of it is in range."""
    for local_map in local_maps:
        points = transform_points(invert(local_map.ego_pose), np.array(ends, float))[:, :2]
        yield replace(local_map, stop_lines=[StopLine(0, 1.0, points)] * int(local_map.looked_at(points).all()))


def moved_by(world_from_old, local_maps):
    return [replace(local_map, ego_pose=world_from_old @ local_map.ego_pose) for local_map in local_maps]


def merged(local_maps):
    global_map = GlobalMap()
    for local_map in local_maps:
        global_map.add(local_map)
    return global_map


def true_maps(scene):
    frames = enumerate(scene.frames())
    return [
        LocalMap(f.stamp_ns, f.frame_id, f.fixed_frame, f.ego_pose, RANGE, (), 0, scene.ground_truth(index, RANGE))
        for index, f in frames
    ]
