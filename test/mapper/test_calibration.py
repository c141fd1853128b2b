"""The vehicle's checks of itself, on a rendered drive whose true rig and poses are known."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from dev import spoilt_drives as spoilt
from mambamap_ros import Mapper
from mambamap_ros.data.calibration import CAMERAS_SWAPPED, RIG_CHANGED, STALLED
from mambamap_ros.data.decoding import decode
from mambamap_ros.export import jsonl
from mambamap_ros.export.pictures.events import Kind, events_of
from mambamap_ros.geometry.poses import make_pose, metres_apart, turn_deg
from mambamap_ros.mapper.calibration.survey import Survey, calibrate
from mambamap_ros.model.files.trained_rigs import TrainedRigs

from support.tiny import tiny_network

SECOND = 10**9


@pytest.fixture(scope="module")
def frames(long_drive):
    decoded = cache(decode)
    return [spoilt.with_images(frame, lambda image: replace(image, data=decoded(image))) for frame in long_drive]


def checked(frames):
    return list(map(Survey().add, frames))


def mapped(frames, **options):
    return list(map(Mapper(tiny_network(), min_score=0, **options).step, frames))


def retimed(frames, period_ns=SECOND // 2):
    """One after another, whatever their stamps were."""
    unstamped = (spoilt.with_images(frame, lambda image: replace(image, stamp_ns=None)) for frame in frames)
    return [replace(frame, stamp_ns=index * period_ns) for index, frame in enumerate(unstamped)]


def mounting_errors(frame, truth):
    """The largest, in degrees and in metres."""
    pairs = [
        (a.camera.vehicle_from_camera, b.camera.vehicle_from_camera)
        for a, b in zip(frame.images, truth.images, strict=True)
    ]
    return max(turn_deg(*pair) for pair in pairs), max(metres_apart(*pair) for pair in pairs)


@pytest.mark.parametrize("change", [list, spoilt.flat, lambda frames: spoilt.with_cameras(frames, "CAM_FRONT")])
def test_a_right_rig_is_confirmed_and_left_exactly_as_it_is(frames, change):
    stated = change(frames)
    results = checked(stated)
    assert results[-1].calibration.state == "confirmed"
    for result, frame in zip(results, stated, strict=True):
        assert not result.masked and not result.news and result.frame.images is frame.images


@pytest.mark.parametrize(("pitch", "height", "roll"), [(1, 0, 0), (0, 0.35, 0), (-2, -0.4, 0), (2, 0.4, 2)])
def test_a_wrong_rig_is_corrected_within_50_m(frames, pitch, height, roll):
    assert 45 < metres_apart(frames[0].ego_pose, frames[10].ego_pose) < 60
    result = checked(spoilt.misstated(frames[:10], pitch, height, roll))[-1]
    degrees, metres = mounting_errors(result.frame, frames[9])
    assert result.calibration.state == "corrected" and degrees < (0.7 if roll else 0.3) and metres < 0.08


def test_it_works_in_reverse_and_at_the_axle(frames):
    """The poses are of the raised frame too."""
    raised = spoilt.with_poses(frames[:11], lambda pose: pose @ make_pose((0, 0, 0.35), np.eye(3)))
    found = checked(retimed(spoilt.misstated(raised, 1, 0.35)[::-1]))[-1].calibration
    assert found.pitch_deg == pytest.approx(1, abs=0.3) and found.height_m == pytest.approx(0.35, abs=0.07)


def test_one_knocked_camera_is_corrected_alone(frames):
    found = checked(spoilt.misstated(frames, pitch=2, only="CAM_FRONT"))[-1].calibration
    assert list(found.cameras) == ["CAM_FRONT"] and not found.pitch_deg
    assert found.cameras["CAM_FRONT"].pitch_deg == pytest.approx(2, abs=0.5)


def test_a_correction_holds_at_a_standstill_and_follows_a_change_of_load(frames):
    rng, ahead = np.random.default_rng(0), spoilt.with_cameras(frames, "CAM_FRONT", "CAM_BACK")
    loaded = spoilt.misstated(ahead, pitch=-1.5)

    def with_traffic(image, number):
        pixels = cv2.add(image.data, rng.integers(0, 4, image.data.shape, np.uint8))
        pixels[90:170, 30 * number : 30 * number + 120] = frames[0].images[0].data[60:140, 100:220]
        return replace(image, data=pixels)

    waiting = [spoilt.with_images(loaded[9], lambda image, n=n: with_traffic(image, n)) for n in range(8)]
    results = checked(retimed([*loaded[:10], *waiting, *ahead[10:], *ahead[-2::-1]]))
    held = {result.calibration.pitch_deg for result in results[10:18]}
    assert len(held) == 1 and held.pop() == pytest.approx(-1.5, abs=0.3)
    assert all(result.frame.ego_pose is not None for result in results)
    assert results[-1].calibration.state == "confirmed"


def test_the_mapper_maps_with_the_correction_and_says_so(frames, tmp_path):
    stated = spoilt.misstated(frames[:7], pitch=2)
    maps = mapped(stated)
    at = [each.memory_cleared for each in maps].index(RIG_CHANGED)
    (expected,) = mapped([maps[at].calibration.applied_to(stated[at])], calibration=False)
    np.testing.assert_array_equal(maps[at].elements[0].points, expected.elements[0].points)
    assert expected.calibration.state == "off" and maps[0].calibration.state == "measuring"
    (mark,) = (event for event in events_of(maps[at], maps[at - 1]) if event.kind is Kind.CORRECTION)
    assert "the rig is pitched" in mark.cause and "down" in mark.cause
    (tmp_path / "maps.jsonl").write_text(jsonl.to_line(maps[at]))
    assert next(jsonl.read(tmp_path / "maps.jsonl")).calibration == maps[at].calibration


def test_a_stall_is_named_within_3_s_and_mapped_as_with_no_pose_until_it_ends(frames):
    maps = mapped([*frames[:3], *spoilt.stalled(frames[3:8], frames[2].ego_pose), *frames[8:10]])
    assert [each.has_pose for each in maps] == [True] * 4 + [False] * 4 + [True] * 2
    assert maps[4].memory_cleared == maps[7].no_pose_cause == STALLED
    (alone,) = mapped([replace(frames[6], ego_pose=None)])
    np.testing.assert_array_equal(maps[6].elements[0].points, alone.elements[0].points)


@pytest.mark.parametrize(
    "names", [("CAM_FRONT", "CAM_BACK"), ("CAM_FRONT_LEFT", "CAM_FRONT_RIGHT"), ("CAM_FRONT", "CAM_FRONT_LEFT")]
)
def test_swapped_cameras_are_both_named_within_3_s_until_they_are_put_right(frames, names):
    results = checked([*spoilt.swapped(frames[:7], *names), *frames[7:16]])
    assert sorted(results[6].masked) == sorted(names) and names[1] in results[6].masked[names[0]]
    assert CAMERAS_SWAPPED in [result.news for result in results]
    assert not results[-1].masked and not results[-1].calibration.moves_cameras


def test_the_mapper_leaves_swapped_cameras_out(frames):
    last = mapped(spoilt.swapped(frames[:5], "CAM_FRONT", "CAM_BACK"))[-1]
    assert len(last.cameras) == 4 and sorted(last.masked) == ["CAM_BACK", "CAM_FRONT"]


@pytest.mark.parametrize("late", [1, 4, -1])
def test_a_clock_offset_is_measured_and_the_poses_are_put_right(frames, late):
    *_, last = results = checked(spoilt.stamped_late(frames, late))
    assert last.calibration.clock_offset_s == pytest.approx(-late / 2, abs=0.06)
    true = frames[: len(frames) - max(0, late)][-5:]
    assert (
        np.median([metres_apart(a.frame.ego_pose, b.ego_pose) for a, b in zip(results[-5:], true, strict=True)]) < 0.5
    )
    assert "to clock_offset" in next(last.calibration.findings())


def test_poses_that_are_yet_to_come_are_not_guessed(frames):
    last = checked(spoilt.stamped_late(frames, -4))[-1]
    assert last.calibration.clock_offset_s == pytest.approx(2, abs=0.11) and "clock" in last.frame.no_pose_cause


def test_a_whole_drive_is_right_from_its_first_frame_but_where_it_stalls(frames):
    stated = spoilt.misstated([*frames[:15], *spoilt.stalled(frames[15:], frames[14].ego_pose)], 1.5, 0.3)
    corrected = list(calibrate(stated).corrected(stated))
    degrees, metres = mounting_errors(corrected[0], frames[0])
    assert degrees < 0.3 and metres < 0.06
    assert corrected[10].ego_pose is not None and all(frame.ego_pose is None for frame in corrected[15:])


def test_a_rig_unlike_the_trained_ones_is_named(frames):
    network = tiny_network()
    network.rigs = TrainedRigs.of(image.camera for image in frames[0].images)
    mapper = Mapper(network)
    assert not mapper.step(frames[0]).unfamiliar
    (steep,) = spoilt.misstated(frames[1:2], pitch=-10, height=-1, only="CAM_FRONT")
    ((name, cause),) = mapper.step(steep).unfamiliar.items()
    assert name == "CAM_FRONT" and "m over the road, not 2." in cause and "pitched down by" in cause
