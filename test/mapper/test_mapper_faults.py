"""What `Mapper.step` does with faulty cameras, clocks and poses."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from dev.covered_lenses import COVERS, covered
from mambamap_ros import InputError, Mapper
from mambamap_ros.geometry.drive_breaks import DriveWatch, StampedPose
from mambamap_ros.geometry.poses import planar_pose
from mambamap_ros.mapper.images.camera_watch import COVERED

from support import bag_cases as cases
from support.tiny import tiny_network

FRAMES = cases.drive(6)  # 2 Hz, 15 m/s


def mapper():
    return Mapper(tiny_network(), min_score=0)


def run(frames):
    return list(map(mapper().step, frames))


def points(local_map):
    return np.array([element.points for element in local_map.elements])


def with_back(frame, data):
    return replace(frame, images=[replace(i, data=data) if i.camera.name == "back" else i for i in frame.images])


def without_back(frame):
    return replace(frame, images=[image for image in frame.images if image.camera.name != "back"])


def at(frame, pose):
    return replace(frame, ego_pose=pose, images=[replace(image, ego_pose=None) for image in frame.images])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xff\xd8 not a picture", "corrupt"),
        (np.zeros((cases.HEIGHT, cases.WIDTH, 3), np.uint8), "blank"),
        (np.full((cases.HEIGHT, cases.WIDTH, 3), (255, 0, 0), np.uint8), "blank"),
        (FRAMES[1].images[4].data, "frozen"),
    ],
    ids=["corrupt", "black", "blue", "frozen"],
)
def test_a_faulty_camera_counts_as_absent_until_it_recovers(data, cause):
    maps = run([with_back(frame, data) if index in (2, 3) else frame for index, frame in enumerate(FRAMES)])
    expected = run([without_back(frame) if index in (2, 3) else frame for index, frame in enumerate(FRAMES)])
    assert [list(each.masked) for each in maps] == [[], [], ["back"], ["back"], [], []]
    assert cause in maps[3].masked["back"] and maps[3].cameras == ("fl", "front", "fr", "br", "bl")
    assert [each.memory_frames for each in maps] == [0, 1, 2, 2, 2, 2]
    for found, wanted in zip(maps, expected, strict=True):
        np.testing.assert_array_equal(points(found), points(wanted))


def test_a_camera_that_the_source_lost_is_reported():
    assert mapper().step(replace(without_back(FRAMES[0]), missing={"back": "no image"})).masked == {"back": "no image"}


def test_a_calibration_that_opencv_cannot_invert_costs_at_most_its_camera():
    *others, last = FRAMES[0].images
    singular = replace(last.camera, intrinsics=np.diag([1e-300, 1e-300, 1]), distortion=(0.1, 0, 0, 0))
    assert len(mapper().step(replace(FRAMES[0], images=[*others, replace(last, camera=singular)])).cameras) >= 5


@pytest.mark.parametrize("cover", COVERS)
def test_covered_lenses_are_masked_and_give_no_lines(cover):
    rng = np.random.default_rng(0)
    images = [replace(image, data=covered(cover, cases.WIDTH, cases.HEIGHT, rng)) for image in FRAMES[1].images]
    _, dark, clear = run([FRAMES[0], replace(FRAMES[1], images=images), FRAMES[2]])
    assert not dark.elements and set(dark.masked.values()) == {COVERED} and len(dark.masked) == 6
    assert not dark.looked_at(np.array([5.0, 0])) and clear.elements and not clear.masked


def test_a_road_in_headlights_is_not_a_covered_lens():
    night = covered("dark", cases.WIDTH, cases.HEIGHT, np.random.default_rng(0))
    for side in (-1, 1):
        cv2.line(night, (80 + 15 * side, 60), (80 + 50 * side, 89), (70, 70, 70), 2)
    assert not mapper().step(with_back(FRAMES[0], night)).masked


def test_one_camera_may_pass_a_dark_wall_but_not_stay_dark():
    rng = np.random.default_rng(0)
    dark = [with_back(frame, covered("dark", cases.WIDTH, cases.HEIGHT, rng)) for frame in FRAMES[1:]]
    assert [bool(each.masked) for each in run([FRAMES[0], *dark])] == [False, False, False, True, True, True]


def test_a_cover_with_sharp_edges_is_found_once_it_has_come_along():
    rng = np.random.default_rng(0)
    splashes = np.kron(rng.choice([40, 140], (9, 16, 1)), np.ones((10, 10, 3)))
    noisy = (splashes * gain + rng.normal(0, 3, splashes.shape) for gain in (1, 1.1, 0.9))
    maps = run([*(with_back(f, each.astype(np.uint8)) for f, each in zip(FRAMES, noisy, strict=False)), FRAMES[3]])
    assert [each.masked for each in maps] == [{}, {"back": COVERED}, {"back": COVERED}, {}]


def test_repeated_images_are_right_while_standing_and_frozen_once_the_vehicle_has_crept_on():
    frames = [
        at(replace(FRAMES[0], stamp_ns=index * 10**8), planar_pose(x, 0, 0))
        for index, x in enumerate([0, 0.05, 0, 0.3, 0.6, 0.6, 0])
    ]
    maps = run(frames)
    assert [len(each.cameras) for each in maps] == [6, 6, 6, 6, 0, 0, 0]
    assert not maps[-1].elements and len(maps[-1].masked) == 6


def test_a_pose_jump_at_a_standstill_freezes_no_camera():
    frames = [at(replace(FRAMES[0], stamp_ns=i * 10**8), planar_pose(x, 0, 0)) for i, x in enumerate([0, 0, 9, 9])]
    assert [(each.masked, each.memory_cleared) for each in run(frames)[2:]] == [({}, "the pose jumped"), ({}, "")]


def test_without_a_pose_a_camera_is_frozen_if_the_others_change():
    frozen = [at(with_back(frame, FRAMES[0].images[4].data), None) for frame in FRAMES[:2]]
    assert list(run(frozen)[1].masked) == ["back"]
    assert not run([frozen[0], frozen[0]])[1].masked


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: replace(frame, stamp_ns=frame.stamp_ns - 10**9), "time went backwards"),
        (lambda frame: replace(frame, stamp_ns=frame.stamp_ns + 10**10), "gap"),
        (lambda frame: at(frame, planar_pose(0, 15, 0) @ frame.ego_pose), "the pose jumped"),
        (lambda frame: at(frame, frame.ego_pose @ planar_pose(0, 0, -np.pi / 2 - 0.15)), "heading"),
        (lambda frame: replace(frame, fixed_frame="odom"), "fixed frame changed"),
    ],
    ids=["backwards", "gap", "position", "heading", "frame"],
)
def test_a_break_in_the_drive_starts_afresh_and_says_why(change, cause):
    maps = run([*FRAMES[:3], change(FRAMES[3])])
    assert [each.memory_cleared for each in maps[:3]] == ["", "", ""] and cause in maps[3].memory_cleared
    np.testing.assert_array_equal(points(maps[3]), points(run([change(FRAMES[3])])[0]))
    assert {element.id for element in maps[3].elements}.isdisjoint(e.id for each in maps[:3] for e in each.elements)


@pytest.mark.parametrize("rate", [2, 10, 30])
def test_hard_driving_with_a_noisy_pose_is_no_jump_but_a_lane_sideways_is(rate):
    random, drive, position, heading = np.random.default_rng(0), DriveWatch(), np.zeros(2), 0.0
    for index in range(12 * rate):
        speed = 20 + 20 * np.sin(0.5 * index / rate)  # Up to 1 g, along the road and across it.
        heading += min(0.7, 10 / max(speed, 1)) / rate
        position = position + speed / rate * np.array([np.cos(heading), np.sin(heading)])
        pose, swerves = planar_pose(*random.normal(position, 0.1), heading), index == 12 * rate - 1
        cause = drive.add(StampedPose(index * 10**9 // rate, pose @ planar_pose(0, -3.5 * swerves, 0)))
        assert bool(cause) == (swerves and rate > 2)


@pytest.mark.parametrize(("pose", "cause"), [(None, "no pose"), (np.full((4, 4), np.nan), "not finite")])
def test_without_a_usable_pose_each_frame_is_mapped_alone(pose, cause):
    maps = run([at(frame, pose) if index in (2, 3) else frame for index, frame in enumerate(FRAMES)])
    assert [each.has_pose for each in maps] == [True, True, False, False, True, True]
    assert [each.memory_frames for each in maps] == [0, 1, 0, 0, 0, 1]
    assert cause in maps[2].memory_cleared and not maps[3].memory_cleared
    assert maps[3].fixed_frame == "" and (maps[3].ego_pose == np.eye(4)).all()
    np.testing.assert_array_equal(points(maps[3]), points(run([at(FRAMES[3], np.eye(4))])[0]))
    assert {element.id for element in maps[3].elements}.isdisjoint(element.id for element in maps[2].elements)


@pytest.mark.parametrize("part", ["bev", "queries"])
def test_a_poisoned_memory_costs_one_frame(part):
    poisoned = mapper()
    poisoned.step(FRAMES[0])
    with torch.inference_mode():
        getattr(poisoned.bank.entries[0].state, part).fill_(torch.nan)
    with pytest.raises(InputError, match="not finite"):
        poisoned.step(FRAMES[1])
    after = poisoned.step(FRAMES[2])
    assert "not finite" in after.memory_cleared
    np.testing.assert_array_equal(points(after), points(run(FRAMES[2:3])[0]))


def test_a_minute_at_a_red_light_keeps_the_approach_in_the_map():
    waiting = [replace(FRAMES[2], stamp_ns=FRAMES[2].stamp_ns + index * 3 * 10**9) for index in range(20)]

    def effect_of_the_approach(standstill_m):
        ends = []
        for approach in (FRAMES[:2], [without_back(frame) for frame in FRAMES[:2]]):
            network = tiny_network(f"model.fusion.standstill_m={standstill_m}", "model.fusion.memory_size=3")
            ends.append(list(map(Mapper(network, min_score=0, tracking=False).step, [*approach, *waiting]))[-1])
        return abs(points(ends[0]) - points(ends[1])).max()

    assert effect_of_the_approach(0.5) > max(1e-3, 10 * effect_of_the_approach(0))


def test_warming_up_leaves_no_trace():
    warm = mapper()
    warm.warm_up()
    first, expected = warm.step(FRAMES[0]), run(FRAMES[:1])[0]
    np.testing.assert_array_equal(points(first), points(expected))
    assert [element.id for element in first.elements] == [element.id for element in expected.elements]
