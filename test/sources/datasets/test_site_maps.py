"""Lanelet2 and GeoJSON as ground truth."""

from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from dev.osm_files import OsmFile
from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.errors import InputError
from mambamap_ros.export.map_files import save
from mambamap_ros.export.origin import Origin
from mambamap_ros.export.projector import Projector
from mambamap_ros.sources.datasets.site import read_site

from support.invented_roads import STREET, drive, merged, straight

MIDDLE = np.array([[50.0, 0, 0]])


def offsets(roads, label):
    """Of lines that run along x."""
    return sorted(round(float(np.median(line[:, 1])), 1) for line in roads.lines[label])


def test_a_map_with_no_borders_is_bounded_by_its_lanes_and_open_where_it_ends(tmp_path):
    file = OsmFile().street((0, 0), (100, 0))
    file.way([(40, 0), (40, -3.5)], "stop_line")
    file.way([(20, -2), (24, -2)], "line_thin", "solid")  # an arrow
    for _ in range(2):
        file.lanelet(file.way([(42, -4), (42, 4)], "virtual"), file.way([(46, 4), (46, -4)], "virtual"), "crosswalk")
    roads = read_site(file.save(tmp_path / "site.osm")).around(MIDDLE)
    assert offsets(roads, Label.BOUNDARY) == [-3.5, 3.5] and len(roads.open_ends) == 4
    assert offsets(roads, Label.DIVIDER) == [0] and roads.markings == [Marking.DASHED]
    assert [shapely.Polygon(outline).area for outline in roads.lines[Label.CROSSING]] == [32]
    assert [line.tolist() for line in roads.stop_lines] == [[[40, 0], [40, -3.5]]]
    first, opposite = roads.lanes[:2]
    assert first.left_neighbour is opposite and first.right_neighbour is None and first.successors == [roads.lanes[2]]
    assert first.centre[0].tolist() == [0, -1.75, 0] and opposite.centre[-1].tolist() == [0, 1.75, 0]


def test_the_boundary_is_the_nearest_kerb_and_not_the_pavements_far_edge(tmp_path):
    file = OsmFile().street((0, 0), (100, 0))
    for y in (-5, -7, 3.5):
        file.way([(0, y), (100, y)], "curbestone" if y > 0 else "road_border")
    assert offsets(read_site(file.save(tmp_path / "site.osm")).around(MIDDLE), Label.BOUNDARY) == [-5, 3.5]


def test_a_bridge_is_kept_apart_from_the_road_below(tmp_path):
    file = OsmFile().street((0, 0), (100, 0)).street((50, -50), (50, 50), height=6)
    site = read_site(file.save(tmp_path / "site.osm"))
    below = site.around(np.column_stack([np.arange(20, 80), np.zeros((60, 2))]))
    assert offsets(below, Label.BOUNDARY) == [-3.5, 3.5] and offsets(below, Label.DIVIDER) == [0]
    assert len(site.around(MIDDLE[:, :2]).lines[Label.BOUNDARY]) == 4


@pytest.mark.parametrize("name", ["lanelet2_map.osm", "global_map.geojson"])
@pytest.mark.parametrize("origin", [None, "48.1,11.5,30", "MGRS:32UPU", "UTM:-33.9,151.2"])
def test_what_we_export_reads_back(tmp_path, name, origin):
    origin = origin and Origin.parse(origin)
    save(merged(drive(STREET, straight(20, 80))), tmp_path, origin)
    roads = read_site(tmp_path / name, origin if name.endswith("json") else None).around(MIDDLE)
    assert offsets(roads, Label.BOUNDARY) == [-2, 5] and offsets(roads, Label.DIVIDER) == [1.5]
    assert [shapely.Polygon(outline).area for outline in roads.lines[Label.CROSSING]] == [pytest.approx(28, abs=2)]


def test_josm_moves_latitude_and_longitude_alone(tmp_path):
    origin, path = Origin.parse("48.1,11.5,30"), tmp_path / "lanelet2_map.osm"
    save(merged(drive(STREET, straight(20, 80))), tmp_path, origin)
    tree = ElementTree.parse(path)
    tree.getroot().set("generator", "JOSM")
    tags = {node: {tag.get("k"): float(tag.get("v")) for tag in node} for node in tree.iter("node")}
    moved = [node for node in tags if abs(tags[node]["local_y"] - 5) < 0.01 and abs(tags[node]["local_x"] - 50) > 30]
    for node in moved:
        longitude, latitude = origin.to_degrees(np.array([[tags[node]["local_x"], 6]]))[0]
        node.attrib.update(lat=str(latitude), lon=str(longitude))
    moved[0][:] = []  # As a new node is.
    tree.write(path, encoding="utf-16")
    heights = np.concatenate(read_site(path).borders)[:, 1].round(2)
    assert heights.max() == 6 and heights.min() == -2 and (heights == 6).sum() >= len(moved)


@pytest.mark.parametrize("name", ["karlsruhe", "autoware-intersection", "autoware-shoulder"])
def test_real_lanes_are_those_that_the_lanelet2_library_reads(shared, name):
    lanelet2 = pytest.importorskip("lanelet2", reason="the lanelet2 library has no wheel for this platform")
    path, place = shared / "data" / "lanelet2" / f"{name}.osm", (49, 8.4) if name == "karlsruhe" else (35.2, 138.8)
    theirs, _ = lanelet2.io.loadRobust(str(path), lanelet2.projection.UtmProjector(lanelet2.io.Origin(*place)))
    rules = lanelet2.traffic_rules.create("de", lanelet2.traffic_rules.Participants.Vehicle)
    site = read_site(path, Origin.of(Projector.utm_at(*place)))
    assert site.lanes_fill_road
    assert {int(lane.id) for lane in site.lanes if not lane.is_margin} == {
        lanelet.id
        for lanelet in filter(rules.canPass, theirs.laneletLayer)
        if lanelet.attributes["subtype"] != "road_shoulder"
    }
    for lane in site.lanes:
        left = [(point.x, point.y) for point in theirs.laneletLayer[int(lane.id)].leftBound]
        np.testing.assert_allclose(lane.left.points[:, :2], left, atol=1e-3, rtol=0)


def test_mgrs_gives_autowares_own_local_coordinates(shared, tmp_path):
    path = shared / "data" / "lanelet2" / "autoware-intersection.osm"
    (tmp_path / "lanelet2_map.osm").symlink_to(path)
    (tmp_path / "map_projector_info.yaml").write_text("projector_type: MGRS\nvertical_datum: WGS84\nmgrs_grid: 54SUE\n")
    projected, local = read_site(tmp_path), read_site(path)
    assert "MGRS" in projected.placed_by and "local_x" in local.placed_by
    np.testing.assert_allclose(np.concatenate(projected.stop_lines), np.concatenate(local.stop_lines), atol=0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</osm>", "", "is not the XML of a Lanelet2 map"),
        ('v="3.5"', 'v="3,5"', "line 6: could not convert"),
        ('<nd ref="1"/>', '<nd ref="999"/>', "way 3 has the node '999'"),
        ('role="left"', 'role="links"', "lanelet 10 has no left way"),
        ('k="local_x"', 'k="x"', "node 1 has neither"),
    ],
)
def test_a_broken_map_is_refused_with_the_place(tmp_path, old, new, message):
    path = OsmFile().street((0, 0), (100, 0)).save(tmp_path / "site.osm")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        read_site(path)
