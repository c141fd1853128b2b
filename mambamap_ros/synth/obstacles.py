"""Vehicles, walls, trees and buildings, as boxes that hide the road."""

from dataclasses import dataclass

import numpy as np
import shapely

from mambamap_ros.geometry.poses import Array
from mambamap_ros.synth.roads import Layout, Road

_CLEARANCE_M = 2.2
_SIGHT_M = 70


@dataclass(frozen=True)
class Boxes:
    corners: Array
    """[n, 8, 3] at time zero: the bottom four anticlockwise, then the four above them."""
    velocity: Array
    """[n, 3] metres a second."""
    colours: Array

    def at(self, seconds: float) -> Array:
        return self.corners + seconds * self.velocity[:, None]


def place_obstacles(rng: np.random.Generator, layout: Layout, positions: Array, times: Array) -> Boxes:
    """None of them ever touches the vehicle, which is at `positions` [n, 2] at `times`."""
    boxes: list[tuple[Array, Array, Array]] = []
    keep_clear = layout.surface.buffer(1.2)
    shapely.prepare(keep_clear)

    def spots(road: Road, line: Array, spacing: float) -> list[tuple[Array, Array]]:
        near = np.linalg.norm(line[:, None] - positions, axis=2).min(axis=1) < _SIGHT_M
        chosen = np.flatnonzero(near[:-1] & (rng.random(len(line) - 1) < 1 / spacing))
        return [(line[i], road.centre[i + 1] - road.centre[i]) for i in chosen]

    def add_vehicle(centre: Array, along: Array, speed: float) -> None:
        length, width, height = (4.5, 1.8, 1.5) if rng.random() < 0.85 else (rng.uniform(6, 11), 2.4, 3.0)
        velocity = np.append(along * speed, 0)
        body = _box(centre, along, length, width, 0.25, 0.65 * height)
        tracks = shapely.polygons(body[:4, :2] + times[:, None, None] * velocity[:2])
        if shapely.distance(tracks, shapely.points(positions)).min() > _CLEARANCE_M:
            colour = np.clip(rng.uniform(20, 235) + rng.normal(0, 35 if rng.random() < 0.4 else 4, 3), 0, 255)
            boxes.append((_box(centre, along, length * 0.9, width * 0.95, 0, 0.25), velocity, np.full(3, 18.0)))
            boxes.append((body, velocity, colour))
            boxes.append(
                (_box(centre, along, length * 0.6, width * 0.9, 0.65 * height, height), velocity, colour / 3 + 20)
            )

    def add_fixture(corners: Array, colour: Array) -> None:
        if not keep_clear.intersects(shapely.Polygon(corners[:4, :2])):
            boxes.append((corners, np.zeros(3), colour))

    traffic, built_up = rng.uniform(45, 200), rng.uniform(15, 60)
    for road in layout.roads:
        for lane in range(road.lanes):
            for centre, along in spots(road, road.across(lane + 0.5), traffic):
                add_vehicle(centre, along, rng.uniform(-5, 5) * min(1, 5 / max(times[-1], 1)))
        for side in (-1, 1):
            if road.shoulder > 1:
                for centre, along in spots(road, road.beside(side * (road.half_width - 1)), traffic / 2):
                    add_vehicle(centre, along, 0)
            for centre, along in spots(road, road.beside(side * (road.half_width + rng.uniform(9, 18))), built_up):
                length, depth = rng.uniform((8, 6), (25, 12))
                add_fixture(
                    _box(centre, along, length, depth, 0, rng.uniform(3, 15)),
                    rng.uniform(60, 190) + rng.normal(0, 14, 3),
                )
            for centre, along in spots(road, road.beside(side * (road.half_width + rng.uniform(2, 6))), 25):
                if rng.random() < 0.7:  # a trunk or a pole
                    add_fixture(_box(centre, along, 0.3, 0.3, 0, rng.uniform(3, 8)), rng.uniform(30, 130) + np.zeros(3))
                else:  # a hedge or a wall
                    colour = rng.uniform((30, 60, 40), (110, 130, 120))
                    add_fixture(_box(centre, along, rng.uniform(3, 12), 0.6, 0, rng.uniform(0.6, 1.8)), colour)
    corners, velocity, colours = (np.array([box[field] for box in boxes]) for field in range(3))
    return Boxes(corners.reshape(-1, 8, 3), velocity.reshape(-1, 3), colours.reshape(-1, 3))


def _box(centre: Array, along: Array, length: float, width: float, bottom: float, top: float) -> Array:
    half_sizes = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * (length / 2, width / 2)
    footprint = centre + half_sizes @ np.array([along, along[::-1] * (-1, 1)])
    return np.column_stack([np.tile(footprint, (2, 1)), np.repeat([bottom, top], 4)])
