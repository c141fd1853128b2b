"""The global map's lanes as lanelets. They are followed by `mapper/lanes/`, with the driven paths as guides."""

from collections.abc import Sequence

from mambamap_ros.export.global_map.lanes.driven import STEP_M, driven_guides
from mambamap_ros.export.global_map.lanes.lanelets import Lanelet, lanelets_of
from mambamap_ros.export.global_map.lanes.network import Network
from mambamap_ros.export.global_map.merging.view import GlobalElement
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.following import Role
from mambamap_ros.mapper.lanes.lines import Lines
from mambamap_ros.mapper.lanes.side_roads import side_roads
from mambamap_ros.mapper.lanes.starts import own_start
from mambamap_ros.mapper.lanes.strips import Road

_OVERLAP_M = 12.0


def find_lanelets(elements: Sequence[GlobalElement], paths: Sequence[Array]) -> list[Lanelet]:
    """Each of `paths` is [n, 4]: x, y, z and yaw."""
    lines, network, roads = Lines(elements, [element.heights for element in elements]), Network(), []
    for guide in (guide for path in paths for guide in driven_guides(path)):
        road = Road(lines, guide)
        driven = road.trace_own(own_start(road.cuts[0], 0), Role.DRIVEN)
        road.add_others()  # First, so that marked lanes stay whole where the vehicle went from one to the next.
        road.add(driven)
        road.add_others()  # Those beside it on unmarked roads.
        network.add(road, driven)
        roads.append(road)
    for road in side_roads(lines, roads, STEP_M, _OVERLAP_M):
        network.add(road, None)
    return lanelets_of(network)
