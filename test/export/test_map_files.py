import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.errors import InputError
from mambamap_ros.export.map_files import save
from mambamap_ros.export.origin import Origin
from mambamap_ros.geometry.poses import planar_pose
from mambamap_ros.sources.datasets import open_dataset

from support.disk import contents, files_limited_to, plant
from support.invented_roads import (
    CROSSING,
    RING_ROAD,
    STREET,
    THREE_LANES,
    along_x,
    drive,
    element,
    laps,
    merged,
    moved_by,
    straight,
    true_maps,
    with_stop_line,
)


@pytest.fixture
def lanelet2():
    return pytest.importorskip("lanelet2", reason="the lanelet2 library has no wheel for this platform")


@pytest.fixture
def exported(lanelet2, tmp_path):
    def exported(local_maps, origin=None):
        """The map as the library loads it, in metres east and north of the origin."""
        save(merged(local_maps), tmp_path, origin)
        at = lanelet2.io.Origin(origin.latitude, origin.longitude) if origin else lanelet2.io.Origin(0, 0)
        path = str(tmp_path / "lanelet2_map.osm")
        loaded, errors = lanelet2.io.loadRobust(path, lanelet2.projection.LocalCartesianProjector(at))
        assert list(errors) == []
        return loaded

    return exported


@pytest.fixture
def route(lanelet2):
    def route(loaded, start, end, lane_changes=False):
        """The lanelets from one pose to another, or none."""
        rules = lanelet2.traffic_rules
        graph = lanelet2.routing.RoutingGraph(loaded, rules.create(rules.Locations.Germany, rules.Participants.Vehicle))
        assert list(graph.checkValidity()) == []
        first, last = (
            min(roads(loaded), key=lambda lane: shapely.Point(pose[:2, 3]).distance(line(lane.centerline)))
            for pose in (start, end)
        )
        assert area(first).contains(shapely.Point(start[:2, 3])) and area(last).contains(shapely.Point(end[:2, 3]))
        assert all(area(lane).is_valid for lane in loaded.laneletLayer)
        return list(graph.shortestPath(first, last, withLaneChanges=lane_changes) or ())

    return route


def line(points):
    return shapely.LineString([(point.x, point.y) for point in points])


def area(lanelet):
    return shapely.Polygon(line(lanelet.polygon2d()).coords)


def roads(loaded):
    return [lane for lane in loaded.laneletLayer if lane.attributes["subtype"] == "road"]


def metres_of(loaded, kind):
    return sum(line(way).length for way in loaded.lineStringLayer if way.attributes["type"] == kind)


@pytest.mark.parametrize("name", ["scene-0523", "scene-0916"])
def test_lanelet2_routes_a_real_drive_from_start_to_end(shared, exported, route, name):
    maps = true_maps(*open_dataset(shared / "data" / "nuscenes-mini", [name]))
    lanes = route(exported(maps, Origin(42.3368, -71.0578)), maps[0].ego_pose, maps[-1].ego_pose)
    assert shapely.union_all(list(map(area, lanes))).contains(shapely.LineString([m.ego_pose[:2, 3] for m in maps]))


def test_the_lane_lies_between_its_lines_and_every_line_is_typed_once(exported, route):
    poses = straight()
    loaded = exported(drive(STREET, poses))
    for lane in route(loaded, poses[0], poses[-1]):
        assert (lane.leftBound.attributes["type"], lane.rightBound.attributes["type"]) == ("line_thin", "road_border")
        assert area(lane).bounds[1::2] == pytest.approx((-2, 1.5), abs=0.01)
    assert (metres_of(loaded, "line_thin"), metres_of(loaded, "road_border")) == pytest.approx((160, 319.5), abs=0.5)
    (crosswalk,) = [lane for lane in loaded.laneletLayer if lane.attributes["subtype"] == "crosswalk"]
    assert area(crosswalk).hausdorff_distance(shapely.Polygon(CROSSING.points)) < 0.01
    assert line(crosswalk.leftBound).length == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize(
    ("world", "sides"),
    [
        ([], {("virtual", "virtual")}),
        ([along_x(Label.DIVIDER, 1.2, 30, 60)], {("virtual", "virtual"), ("line_thin", "virtual")}),
    ],
)
def test_a_side_without_a_line_is_virtual(exported, route, world, sides):
    poses = straight()
    lanes = route(exported(drive(world, poses)), poses[0], poses[-1])
    assert {(lane.leftBound.attributes["type"], lane.rightBound.attributes["type"]) for lane in lanes} == sides
    assert sum(area(lane).area for lane in lanes) == pytest.approx(104 * 3.5, rel=0.02)


LANE_CHANGE = [planar_pose(x, np.interp(x, [30, 60], [0, 3.3]), 0.11 * (30 < x < 60)) for x in range(0, 100, 5)]
U_TURN = [planar_pose(50 + 1.6 * np.sin(a), 1.6 - 1.6 * np.cos(a), a) for a in np.linspace(0.7, 2.5, 3)]


@pytest.mark.parametrize(
    "poses",
    [
        LANE_CHANGE,
        [*straight(0, 50), *U_TURN, *straight(50, 0, y=3.2)],
        [planar_pose(x, 0, 0) for x in (0, 5, 10, 15, 20, 17, 14, 12, 16, 21, 26)],
        [planar_pose(3, 0, 0)] * 3,
    ],
    ids=["lane change", "U-turn", "reversing", "parked"],
)
def test_manoeuvres_can_be_routed(exported, route, poses):
    loaded = exported(drive(STREET, poses))
    lanes = route(loaded, poses[0], poses[-1])
    assert all(lane.attributes["one_way"] == "yes" for lane in lanes)
    assert shapely.union_all(list(map(area, lanes))).contains(shapely.MultiPoint([pose[:2, 3] for pose in poses]))


def test_driving_126_m_in_reverse_gives_the_whole_lane(exported, route):
    poses = [planar_pose(x, 0, 0) for x in range(126, -1, -3)]
    lanes = route(exported(drive(STREET, poses)), poses[-1], poses[0])
    assert shapely.union_all(list(map(area, lanes))).contains(shapely.LineString([(0, 0), (126, 0)]))
    assert all(lane.attributes["one_way"] == "yes" for lane in lanes)


@pytest.mark.parametrize(
    ("marking", "may_change"), [(Marking.DASHED, True), (Marking.SOLID, False), (Marking.UNKNOWN, False)]
)
def test_lanelet2_changes_lanes_only_over_a_dashed_line(exported, route, marking, may_change):
    world = [replace(each, marking=marking) if each.id == 2 else each for each in THREE_LANES]
    loaded, start = exported(drive(world, straight(0, 60))), planar_pose(0, 0, 0)
    assert bool(route(loaded, start, planar_pose(60, -3.5, 0), lane_changes=True)) == may_change
    assert not route(loaded, start, planar_pose(60, 3.5, 0), lane_changes=True)
    assert sum(area(lane).area for lane in roads(loaded)) == pytest.approx(120 * 10.5, rel=0.02)
    assert metres_of(loaded, "line_thin") == pytest.approx(2 * 120, abs=1)  # Lanes side by side share their bound.
    assert all((lane.attributes["one_way"] == "yes") == (abs(lane.centerline[0].y) < 1) for lane in roads(loaded))


def test_a_line_that_turns_solid_is_cut_there_and_a_lane_driven_back_shares_it(exported):
    dashed = along_x(Label.DIVIDER, 1.5, end=40, id=2, marking=Marking.DASHED)
    world = [STREET[0], dashed, along_x(Label.DIVIDER, 1.5, start=40, id=5, marking=Marking.SOLID), STREET[2]]
    there, back = drive(world, straight(0, 80)), drive(world, straight(80, 0, y=3.2), first=40)
    loaded = exported(there + back)
    ways = [way for way in loaded.lineStringLayer if way.attributes["type"] == "line_thin"]
    assert max(point.x for way in ways if way.attributes["subtype"] == "dashed" for point in way) == pytest.approx(
        40, abs=2
    )
    at_20 = [lane for lane in roads(loaded) if area(lane).intersects(shapely.LineString([(20.3, 0), (20.3, 3)]))]
    assert len(at_20) == 2 and at_20[0].leftBound.id == at_20[1].leftBound.id
    assert all(lane.attributes["one_way"] == "yes" for lane in at_20)


def test_a_street_that_was_only_seen_has_lanes_too(exported):
    kinds = {47: Label.BOUNDARY, 50.5: Label.DIVIDER, 54: Label.BOUNDARY}
    world = [element(label, (x, 5), (x, 40), id=int(x)) for x, label in kinds.items()]
    side_street = [lane for lane in roads(exported(drive(world, straight(30, 70)))) if area(lane).bounds[3] > 10]
    assert sorted(round(area(lane).centroid.x, 2) for lane in side_street) == pytest.approx([48.75, 52.25], abs=0.05)


def test_a_stop_line_and_a_crosswalk_rule_the_lanelets_that_they_cross(exported):
    loaded = exported(with_stop_line(drive(STREET, straight(20, 70)), (46, -1.9), (46, 1.4)))
    ruled = {}
    for lane in roads(loaded):
        for rule in lane.regulatoryElements:
            ruled.setdefault(rule.attributes["autoware_subtype"], []).append((round(area(lane).centroid.y), rule))
    ((y, stop),) = ruled["road_marking"]
    assert y == 0 and line(stop.parameters["refers"][0]).bounds == pytest.approx((46, -1.9, 46, 1.4), abs=0.01)
    assert {y for y, _ in ruled["crosswalk"]} == {0, 3}
    assert set(ruled["crosswalk"][0][1].roles) == {"refers", "crosswalk_polygon", "ref_line"}


def test_a_second_lap_uses_the_first_laps_lanelets(exported, route):
    leaving = [planar_pose(40, y, np.pi / 2) for y in range(5, 50, 5)]
    poses = [*laps(2), *leaving]
    loaded = exported(drive(RING_ROAD, poses))
    assert sum(line(lane.centerline).length for lane in roads(loaded)) == pytest.approx(2 * np.pi * 40 + 38, abs=6)
    assert sum(line(lane.centerline).length for lane in route(loaded, poses[8], poses[-1])) > 200


def test_both_files_are_georeferenced_with_the_heading(lanelet2, exported, tmp_path):
    loaded = exported(moved_by(planar_pose(2000, 0, 0), drive(STREET, straight())), Origin.parse(" -33.9, 151.2 ,90"))
    for point in loaded.pointLayer:
        local_x, local_y = (float(point.attributes[tag]) for tag in ("local_x", "local_y"))
        assert (point.x, point.y) == pytest.approx((-local_y, local_x), abs=0.005)
    (crossing,) = [g for g in shapely.from_geojson((tmp_path / "global_map.geojson").read_text()).geoms if g.area]
    projector = lanelet2.projection.LocalCartesianProjector(lanelet2.io.Origin(-33.9, 151.2))
    centre = projector.forward(lanelet2.core.GPSPoint(crossing.centroid.y, crossing.centroid.x, 0))
    assert (centre.x, centre.y) == pytest.approx((-1.5, 2050), abs=0.01)


def test_utm_coordinates_load_without_an_origin(exported):
    loaded = exported(moved_by(planar_pose(601_000, 5_300_500, 0), drive(STREET, straight(0, 10))))
    for point in loaded.pointLayer:
        local_x, local_y = (float(point.attributes[tag]) for tag in ("local_x", "local_y"))
        assert (point.x, point.y) == pytest.approx((local_x - 600_000, local_y - 5_300_000), abs=0.005)


def test_shapely_reads_the_geojson_in_metres(tmp_path):
    save(merged(drive(STREET, straight())), tmp_path)
    text = (tmp_path / "global_map.geojson").read_text()
    labels = [feature["properties"]["label"] for feature in json.loads(text)["features"]]
    shapes = dict(zip(labels, shapely.from_geojson(text).geoms, strict=True))
    assert sorted(labels) == ["boundary", "boundary", "crossing", "divider"]
    assert shapes["divider"].bounds == pytest.approx((-30, 1.5, 130, 1.5), abs=0.01)
    assert shapes["crossing"].area == pytest.approx(28) and shapes["crossing"].exterior.is_ccw


def test_a_frames_name_stays_text(exported, tmp_path):
    name = '"/><node id="x"/>&é'
    exported([replace(local_map, fixed_frame=name + "\x00") for local_map in drive(STREET, straight(0, 5))])
    assert ElementTree.parse(tmp_path / "lanelet2_map.osm").find("MetaInfo").get("fixed_frame") == name


def test_each_part_has_a_folder_and_a_later_save_removes_only_its_own_files(tmp_path):
    maps = drive(STREET, straight(0, 15))
    written = save(merged(maps[:2] + [replace(m, fixed_frame="odom") for m in maps[2:]]), tmp_path, Origin(48, 11))
    assert sorted(written) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    units = [json.loads((tmp_path / part / "global_map.geojson").read_text())["units"] for part in (".", "part-2")]
    assert units == ["degrees", "metres"]
    (tmp_path / "part-2" / "notes.txt").write_text("mine")
    save(merged(maps), tmp_path)
    assert [path.name for path in (tmp_path / "part-2").iterdir()] == ["notes.txt"]


def test_a_start_before_localisation_does_not_take_the_maps_place(tmp_path):
    maps = drive(STREET, straight(0, 30))
    written = save(merged(moved_by(planar_pose(-900, 0, 0), maps[:1]) + maps[1:]), tmp_path)
    assert {path.parent for path in written} == {tmp_path}
    assert len(shapely.from_geojson((tmp_path / "global_map.geojson").read_text()).geoms) == 4


@pytest.mark.parametrize(("frame", "warnings"), [("map", 0), ("car/odom", 1)])
def test_an_origin_for_odom_is_questioned(tmp_path, monkeypatch, frame, warnings):
    said = []
    monkeypatch.setattr("mambamap_ros.export.map_files._log.warning", lambda *message: said.append(message))
    save(merged(replace(m, fixed_frame=frame) for m in drive([], straight(0, 5))), tmp_path, Origin(48, 11))
    assert len(said) == warnings


def test_what_cannot_be_saved_is_said(tmp_path):
    with pytest.raises(InputError, match="no frame with a pose"):
        save(merged([]), tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"cannot write .*file"):
        save(merged(drive([], straight(0, 5))), tmp_path / "file")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "is not lat,lon") for text in ("", "48.1", "48.1 11.5", "48N,11E", "48,1,11,5", "nan,3")),
        ("151.2,-33.9", "latitude from -90 to 90"),
        ("48,691234", "longitude from -180 to 180"),
    ],
)
def test_a_bad_origin_is_explained(text, cause):
    with pytest.raises(InputError, match=cause):
        Origin.parse(text)


def test_a_save_replaces_no_map_but_ours_and_that_only_once_it_is_whole(tmp_path):
    ours, whole = tmp_path / "ours", merged(drive(STREET, straight()))
    plant(tmp_path, "autoware/lanelet2_map.osm", "ours/part-2/lanelet2_map.osm")
    save(merged(drive(STREET, straight(0, 15))), ours)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="was not written by mambamap"):
        save(whole, tmp_path / "autoware")
    with pytest.raises(InputError, match="too large"), files_limited_to(len(before["ours/lanelet2_map.osm"])):
        save(whole, ours)
    assert contents(tmp_path) == before and before["ours/part-2/lanelet2_map.osm"] == b"mine"
