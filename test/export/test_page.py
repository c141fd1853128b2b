"""The page as a user meets it: opened from a file, offline, in each browser."""

import json
import os
import re
import shutil
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from dev.browsers import BROWSERS, NoBrowserError
from mambamap_ros.data.local_map import Label
from mambamap_ros.export.pictures.shapes import STYLES
from mambamap_ros.export.run_folder import RunFolder
from mambamap_ros.geometry.poses import make_pose, planar_pose

from support.invented_roads import STREET, along_x, drive, moved_by, straight
from support.runs import NAME, add, page_block

START_NS, LAPTOP = 1_700_000_000_000_000_007, (1366, 650)
DIVIDER, BOUNDARY, CROSSING = (STYLES[Label(name)].rgb for name in ("divider", "boundary", "crossing"))
OTHER_TOWN = [along_x(Label.DIVIDER, 9)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Frame 2 has a masked camera and 4 no pose. At 7 the pose jumps 100 m to the right. 10 to 12 are another drive."""
    maps = []
    for each in drive(STREET, straight(30, 75)):
        lines = [replace(e, score=0.87, sigma=np.tile([0.25, 0.125], (len(e.points), 1))) for e in each.elements]
        maps.append(replace(each, stamp_ns=START_NS + each.stamp_ns, elements=lines))
    maps[2] = replace(maps[2], masked={NAME + "2": NAME})
    maps[4] = replace(maps[4], has_pose=False, ego_pose=np.eye(4), no_pose_cause="it is not finite")
    maps[7:] = moved_by(planar_pose(0, -100, 0), [replace(maps[7], memory_cleared="the pose jumped"), *maps[8:]])
    with RunFolder(out := tmp_path_factory.mktemp("run"), pictures=True) as folder:
        folder.start_drive(NAME)
        add(folder, maps, with_truth=True)
        folder.start_drive("second")
        add(folder, drive(OTHER_TOWN, straight(55, 65)))
    return out


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """300 frames at 10 Hz with no pictures, along an x axis that points 30° north of east."""
    (still,) = drive(STREET, straight()[:1])
    with RunFolder(out := tmp_path_factory.mktemp("long"), pictures=False, origin="48.1,11.5,30") as folder:
        add(folder, [replace(still, stamp_ns=index * 10**8) for index in range(300)])
    return out


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with ExitStack() as stack:
        try:
            tab = stack.enter_context(BROWSERS[request.param]())
        except NoBrowserError as error:
            if os.environ.get("MAMBAMAP_REQUIRE_BROWSER"):
                raise
            pytest.skip(f"needs {request.param}, which dev/install_browser.sh gets: {error}")
        yield tab


@pytest.fixture
def tab(browser):
    browser.problems, browser.missing_files = [], []
    browser.resize(*LAPTOP)
    yield browser
    assert browser.problems == browser.missing_files == []


def show(tab, folder, fields=""):
    load(tab, f"{(folder / 'index.html').as_uri()}#{fields}")


def load(tab, address):
    tab.open(address.replace("index.html", f"index.html?{os.urandom(4).hex()}"))  # Or only the fragment would change.
    tab.until("document.getElementById('clock').textContent")
    tab.settle()


def reaches(tab, number):
    tab.until(f"document.getElementById('number')?.value === '{number}'")
    tab.settle()


def scale(tab, other_than=None):
    """Pixels for a metre, from the address."""
    found = "location.hash.match(/view=[^&]*_([^&]*)/)?.slice(1)"
    return float(tab.until(f"{found}.find((scale) => scale != {json.dumps(other_than)})"))


def coloured(tab, rgb, selector="#map"):
    """The rows and columns that have the colour, outside the legend."""
    pixels = tab.pixels(selector).astype(int)
    return np.nonzero(abs(pixels[:, : -250 if selector == "#map" else None] - rgb).max(axis=2) < 30)


def choose_next(tab, selector):
    tab.of(selector, "focus()")
    tab.press("ArrowDown")


def copied(tab):
    tab.js("document.body.appendChild(document.createElement('textarea')).focus()")
    tab.press("Control+v")
    text = tab.until("document.querySelector('textarea').value")
    tab.of("textarea", "remove()")
    return text


def test_the_keys_step_whatever_was_used_last(tab, run, long_run):
    show(tab, long_run)  # It cannot play to its end while a busy machine gets round to the pause.
    for pause in (lambda: tab.click("#play"), lambda: tab.press(" ")):
        tab.click("#play")
        tab.until("document.getElementById('number').value > 0")
        pause()
        assert tab.of("#play", "textContent") == "Play"
        paused_at = tab.of("#number", "valueAsNumber")
        tab.press("ArrowRight")
        tab.until(f"document.getElementById('number').value > {paused_at}")
        tab.press("Home")
        reaches(tab, 0)

    show(tab, run)
    choose_next(tab, "#drive")
    reaches(tab, 10)
    tab.press("ArrowRight")
    reaches(tab, 11)
    tab.press("ArrowLeft")
    reaches(tab, 10)
    assert tab.of("#drive", "value") == "second"


def test_a_line_tells_what_it_is_as_text_to_copy(tab, run):
    show(tab, run, "frame=1&view=40_1.5_20")
    tab.point(tab.middle("#map"))
    said = tab.until("document.getElementById('tip').textContent")
    assert said.startswith("divider, id 2, score 0.87\nσ x 0.25 m, y 0.12 m\n")
    tab.press("Control+c")
    assert copied(tab) == said
    tab.click("#map")
    tab.press("ArrowRight")
    reaches(tab, 2)
    tab.click("#copy-line")
    assert re.match(r"divider, id 2, .*frame 2,", copied(tab), re.DOTALL)


def test_a_camera_is_enlarged_and_its_lines_can_be_switched_off(tab, run):
    show(tab, run, "frame=5")
    tab.click("#cameras button")
    rows, columns = coloured(tab, DIVIDER, "#camera")
    box = tab.box("#camera")
    assert box["width"] > 900 and box["height"] > 480
    # The divider is 1.5 m to the left of a camera that is 2 m up, so it runs at that slope to the principal point.
    size = min(box["width"] / 64, box["height"] / 36)
    left, below = box["width"] / 2 + size / 2 - columns, rows - box["height"] / 2 - size / 2
    assert len(rows) > 300 and abs(left - 0.75 * below).max() < 4
    tab.click("#camera-lines")
    assert abs(tab.pixels("#camera")[60:-20, 60:-60].astype(int) - 100).max() <= 2
    tab.press("Escape")
    assert tab.of("#camera-panel", "hidden")


def test_north_is_up_with_an_origin_and_the_axes_are_named_without(tab, run, long_run):
    show(tab, long_run, "view=0_0_8")
    rows, columns = coloured(tab, DIVIDER)
    assert np.degrees(np.arctan(-np.polyfit(columns, rows, 1)[0])) == pytest.approx(30, abs=0.5)
    assert "North points 90°" in tab.of("#map", "ariaLabel")
    north = np.argwhere(tab.pixels("#map")[-140:-60, -130:-44].min(axis=2) > 150)
    assert np.ptp(north[:, 0]) > 35 and np.ptp(north[:, 1]) < 15

    show(tab, run)
    tab.js("(CanvasRenderingContext2D.prototype.fillText = (text) => (window.texts ??= []).push(text)) && 0")
    tab.press("w")
    assert {"x", "y", "x 50", "y -50"} <= set(tab.until("window.texts"))


def test_back_returns_to_the_drive_that_was_chosen(tab, run):
    show(tab, run)
    choose_next(tab, "#drive")
    reaches(tab, 10)
    tab.open((run / "pictures" / "map_000000.jpg").as_uri())
    tab.back()
    reaches(tab, 10)
    assert tab.of("#drive", "value") == "second" and len(coloured(tab, BOUNDARY)[0]) == 0
    tab.back()
    reaches(tab, 0)
    assert tab.of("#drive", "value") == NAME and len(coloured(tab, BOUNDARY)[0]) > 100


def test_the_zoom_outlasts_a_resize_and_each_fault(tab, run):
    def road_width():
        return np.ptp(coloured(tab, BOUNDARY)[0])

    show(tab, run, "view=45_1.5_10")
    tab.scroll(tab.middle("#map"), -200)
    zoomed = scale(tab, other_than=10)
    assert zoomed > 12
    tab.point((0, 0))
    tab.resize(1200, 700)
    for number in (2, 4, 7):
        tab.press("]")
        reaches(tab, number)
        assert road_width() == pytest.approx(7 * zoomed, abs=4)


def test_every_frame_of_a_long_run_can_be_reached(tab, long_run):
    show(tab, long_run)
    step = """async () => {
        const clocks = new Set(), clock = document.getElementById("clock");
        for (let i = 0; i < 299; i++) {
            const changed = new Promise((done) => new MutationObserver(done).observe(clock, { childList: true }));
            dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
            await changed;
            clocks.add(clock.textContent.split(" ")[0]);
        }
        return [...clocks];
    }"""
    assert tab.js(f"({step})()") == [f"{index / 10:.3f}" for index in range(1, 300)]
    tab.of("#number", "select()")
    tab.of("#number", "focus()")
    for key in ("2", "1", "7", "Enter", "Shift+ArrowLeft"):
        tab.press(key)
    reaches(tab, 207)


def test_a_report_names_the_moment_and_its_link_opens_it(tab, run):
    show(tab, run, "frame=2&view=40_1.5_20")
    tab.click("#map")
    tab.click("#cameras button")
    tab.click("#copy-report")
    *lines, link = copied(tab).splitlines()
    assert lines[:3] == [
        f"Drive {NAME}, frame 2, 1.000 s from its start",
        f"Camera masked: camera {NAME}2: {NAME}",
        "Stamp: 1700000001.000000007",
    ]
    assert dict(parse_qsl(urlsplit(link).fragment))["drive"] == NAME
    before = [tab.of(each, "innerText") for each in ("#clock", "#camera-name", "#line-text")]
    load(tab, link.replace(f"?{urlsplit(link).query}", ""))
    assert [tab.of(each, "innerText") for each in ("#clock", "#camera-name", "#line-text")] == before
    assert scale(tab) == 20 and tab.of("#line-text", "innerText").startswith("divider, id 2")


def test_a_phone_has_the_whole_page_and_a_pinch_zooms(tab, run):
    tab.resize(390, 800)
    show(tab, run, "view=45_1.5_4")
    assert tab.js("document.documentElement.scrollWidth") <= 390 and tab.box("#time-line")["bottom"] < 800
    x, y = map(round, tab.middle("#map"))
    tab.touch(*([(x + side * reach, y) for reach in (30, 50, 70, 90)] for side in (-1, 1)))
    tab.until("/view=45.00_1.50_12(&|$)/.test(location.hash)")
    tab.touch([(x, y + 5)])
    assert tab.until("document.getElementById('line-text').textContent").startswith("divider")


def test_the_whole_map_has_all_parts_or_the_chosen_one(tab, run):
    def roads():
        _, green, blue = tab.pixels("#map")[:, :-250].astype(int).transpose(2, 0, 1)
        yellow = np.flatnonzero((green - blue > 40).any(axis=1))
        return 1 + int((np.diff(yellow) > 50).sum())

    show(tab, run, "view=45_1.5_30")
    tab.click("#whole")
    assert roads() == 2
    choose_next(tab, "#part")
    assert roads() == 1
    tab.press("ArrowDown")
    reaches(tab, 7)
    assert roads() == 1 and "y -100.00" in tab.of("#facts", "innerText")


def test_the_map_has_most_of_a_laptops_screen_and_each_class_can_be_switched_off(tab, run):
    show(tab, run, "frame=3&view=50_1.5_15")
    box = tab.box("#map")
    assert box["width"] * box["height"] > 0.5 * LAPTOP[0] * LAPTOP[1]
    tab.click("#legend [name=divider]")
    pixels = tab.pixels("#map")[:, :-250].astype(int)
    shown = [(abs(pixels - rgb).max(axis=2) < 30).sum() > 100 for rgb in (DIVIDER, BOUNDARY, CROSSING)]
    assert shown == [False, True, True]
    assert {"ground truth", "global map", "path driven"} < set(tab.of("#legend", "innerText").splitlines())


def test_a_mark_on_the_time_line_leads_to_its_frame_and_names_stay_text(tab, run):
    show(tab, run)
    marks = np.argwhere((tab.pixels("#time-line") == (255, 157, 92)).all(axis=2))
    box = tab.box("#time-line")
    for (row, column), number in [(marks[-1].tolist(), 7), (marks[0].tolist(), 2)]:
        tab.click((box["x"] + column, box["y"] + row))
        reaches(tab, number)
    assert tab.of("#marks", "innerText").splitlines() == [
        f"Frame 2, camera masked: camera {NAME}2: {NAME}",
        "Frame 4, no pose: it is not finite",
        "Frame 7, memory cleared: the pose jumped",
    ]
    assert tab.js("document.title") == f"MambaMap: {NAME}" and tab.js("document.images.length") == 0
    assert tab.of("#cameras", "innerText").splitlines() == [NAME, f"{NAME}2, masked: {NAME}"]


def test_the_video_plays(tab, run, tmp_path):
    shutil.copy(run / "maps.mp4", tmp_path)
    (tmp_path / "video.html").write_text("<!doctype html><meta charset=utf-8><video src=maps.mp4 muted autoplay>")
    tab.open((tmp_path / "video.html").as_uri())
    tab.until("document.querySelector('video').currentTime > 0")
    assert len(coloured(tab, BOUNDARY, "video")[0]) > 100


def test_the_page_alone_has_the_maps_and_survives_a_mangled_address(tab, run, tmp_path):
    shutil.copy(run / "index.html", tmp_path)
    show(tab, tmp_path, "drive=gone&frame=999&view=1_x&camera=gone&line=9_1_5_gone")
    reaches(tab, 12)
    assert len(coloured(tab, DIVIDER)[0]) > 100
    tab.missing_files.clear()


def test_skipped_images_and_a_localisers_correction_are_marked(tmp_path):
    first, *later = drive(STREET, straight(0, 20))
    shifts = [planar_pose(0, y, 0) for y in (50, 50.1, 51.6, 51.6)]
    with RunFolder(tmp_path, pictures=False) as folder:
        add(folder, [first])
        folder.skip("they are corrupt")
        add(folder, [replace(m, global_frame="map", global_from_fixed=s) for m, s in zip(later, shifts, strict=True)])
    record = page_block(tmp_path, "drive-0")
    assert [(mark["first"], mark["kind"], mark["cause"]) for mark in record["marks"]] == [
        (1, "images skipped", "they are corrupt"),
        (3, "correction", "the pose in map moved by 1.5 m and 0.0°"),
    ]
    assert [y for _, _, y, _ in record["places"]] == [50, 50, 50.1, 51.6, 51.6]


@pytest.mark.parametrize(("origin", "north"), [(None, None), ("48.1,11.5", pytest.approx(np.pi / 2, abs=1e-3))])
def test_a_ned_frame_is_shown_from_above(tmp_path, origin, north):
    ned_from_enu = make_pose((0, 0, 0), [[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    with RunFolder(tmp_path, pictures=False, origin=origin) as folder:
        add(folder, moved_by(ned_from_enu, drive(STREET, straight(0, 10))))
    record = page_block(tmp_path, "drive-0")
    assert record["places"][-1] == [0, 10, 0, 0]
    assert (record["parts"][0]["axes"], record["parts"][0]["north"]) == (["y", "x"], north)
