"""`mambamap merge`, and the projectors of saved maps."""

from dataclasses import replace

import numpy as np
import pytest

from dev.map_scores import doubled_metres, score_windows
from mambamap_ros.data.local_map import Label
from mambamap_ros.export import jsonl
from mambamap_ros.export.global_map.drives import merge_runs
from mambamap_ros.export.projector import read_projector
from mambamap_ros.geometry.poses import planar_pose
from mambamap_ros.sources.datasets.site import read_site

from support.command_line import call
from support.invented_roads import STREET, along_x, drive, moved_by, straight


def run_folder(folder, local_maps):
    folder.mkdir()
    (folder / "maps.jsonl").write_text("".join(jsonl.to_line(each) + "\n" for each in local_maps))
    return folder


def test_drives_that_each_err_merge_into_a_better_map(tmp_path):
    """Their localisers are up to 2.3 m apart, the first misses a line, and the last sees one that is not there."""
    worlds = (STREET[1:], STREET, [*STREET, along_x(Label.DIVIDER, 9, id=9)])
    runs = [
        run_folder(tmp_path / str(day), moved_by(planar_pose(0, aside, 0), drive(world, straight(20, 80), day * 10**5)))
        for day, (world, aside) in enumerate(zip(worlds, (1.2, -0.1, -1.1), strict=True))
    ]
    truth, elements = drive(STREET, straight(40, 60)), merge_runs(runs).elements()
    assert score_windows(elements, truth).mean_ap == 100 and doubled_metres(elements, within=2.5) == 0
    assert score_windows(merge_runs(runs[2:]).elements(), truth).mean_ap < 70
    assert len(elements) == len(STREET)


@pytest.mark.parametrize(
    ("frames", "message"), [(("map", "utm"), "is in the frame map"), (("odom",) * 2, "starts anew")]
)
def test_drives_with_no_frame_in_common_are_refused(capsys, tmp_path, frames, message):
    maps = drive(STREET, straight(0, 10))
    runs = [
        run_folder(tmp_path / str(i), [replace(m, fixed_frame=name) for m in maps]) for i, name in enumerate(frames)
    ]
    code, printed = call(capsys, "merge", *runs, "--out", tmp_path / "out")
    assert code == 1 and message in printed.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("origin", ["UTM:35.2,138.8", "54sue"])
def test_a_saved_map_lands_in_place_under_its_projector(capsys, tmp_path, origin):
    lanelet2 = pytest.importorskip("lanelet2", reason="the lanelet2 library has no wheel for this platform")
    run = run_folder(tmp_path / "run", drive(STREET, straight(40, 60)))
    assert call(capsys, "merge", run, "--out", tmp_path / "out", "--origin", origin)[0] == 0
    projector, is_mgrs = read_projector(tmp_path / "out" / "map_projector_info.yaml"), origin == "54sue"
    assert (projector.projector_type, projector.mgrs_grid) == (
        ("MGRS", "54SUE") if is_mgrs else ("LocalCartesianUTM", None)
    )
    utm = lanelet2.projection.UtmProjector(lanelet2.io.Origin(35.2, 138.8), not is_mgrs, False)
    corner = (300_000, 3_900_000) if is_mgrs else (0, 0)
    for point in lanelet2.io.load(str(tmp_path / "out" / "lanelet2_map.osm"), utm).pointLayer:
        local = [float(point.attributes[key]) for key in ("local_x", "local_y")]
        assert np.subtract((point.x, point.y), corner) == pytest.approx(local, abs=1e-3)
    assert projector.projector_type in read_site(tmp_path / "out").placed_by
