"""Recordings as public bug reports describe them."""

from dataclasses import replace

import numpy as np
import pytest

from dev import bag_layouts as layouts
from dev import video
from mambamap_ros import InputError
from mambamap_ros.data.decoding import decode
from mambamap_ros.export import jsonl
from mambamap_ros.sources.bags.writer import records_of, write_bag
from mambamap_ros.sources.datasets import open_dataset

from support import bag_cases as cases
from support.command_line import call
from support.reading import assert_is_the_drive, read

LAST_NS = cases.START_NS + 2 * 10**9


def with_static(records):
    def write(at, pose):
        return {"/tf": layouts.tf_message(layouts.link("map", "base_link", at, pose))}

    return list(cases.with_poses_from(records, write))


@pytest.mark.parametrize(
    ("wrap", "suffix", "options"),
    [
        (video.compressed_image, "/h264", {"bf": "2"}),
        (video.ffmpeg_packet, "/ffmpeg", {}),
        (video.foxglove_video, "/foxglove", {}),
    ],
)
def test_video_gives_the_frames_of_its_images(rendered, tmp_path, wrap, suffix, options):
    def even(image):
        camera = replace(image.camera, height=image.camera.height // 2 * 2, distortion=())
        return replace(image, camera=camera, data=decode(image)[: camera.height])

    drive = [replace(frame, images=list(map(even, frame.images[:2]))) for frame in open_dataset(rendered)[0].frames()]
    frames, said = read(layouts.write_ros2(video.as_video(records_of(drive), wrap, suffix, **options), tmp_path / "b"))
    assert not said
    for frame, written in zip(frames, drive, strict=True):
        expected = {image.camera.name: image.data for image in written.images}
        assert {image.camera.name for image in frame.images} == expected.keys()
        assert all(abs(decode(each).astype(int) - expected[each.camera.name]).mean() < 5 for each in frame.images)


@pytest.mark.parametrize(("write", "name"), [(write_bag, "bag"), (layouts.write_ros1, "ros1.bag")])
def test_odometry_gives_the_frames_of_tf(tmp_path, write, name):
    write(cases.with_poses_from(cases.records(), cases.odometry), tmp_path / name)
    assert_is_the_drive(read(tmp_path / name)[0])
    with pytest.raises(InputError, match="no pose topic /odo; the pose topics are: /odom"):
        read(tmp_path / name, pose_topic="/odo")


def test_tf_in_the_robots_namespace(tmp_path):
    def of_robot(name):
        return [(f"/{name}{topic}", at, message) for topic, at, message in with_static(cases.records())]

    write_bag(sorted(of_robot("a") + of_robot("b"), key=lambda record: record[1]), tmp_path / "bag")
    with pytest.raises(InputError, match="several vehicles, with TF on /a/tf, /b/tf; choose"):
        read(tmp_path / "bag")
    frames, said = read(tmp_path / "bag", image_topics=["/b/front/image_rect_compressed"])
    assert [frame.fixed_frame for frame in frames] == ["map"] * 4 and not said


def test_what_is_sent_once_holds_from_the_start_however_late_it_was_recorded(tmp_path):
    static, *records = with_static(cases.records())
    once = {
        topic: (topic, LAST_NS, message)
        for topic, _, message in [static, *records]
        if topic.endswith(("info", "static"))
    }
    write_bag([*cases.without(records, "info"), *once.values()], tmp_path / "bag")
    assert_is_the_drive(read(tmp_path / "bag")[0])


@pytest.mark.parametrize(("missing", "cause"), [("static", "/tf_static only in"), ("info", "sent only once, it is in")])
def test_a_later_file_of_a_split_recording_points_to_the_first(tmp_path, capsys, missing, cause):
    write_bag(cases.without(with_static(cases.records(1)), missing), tmp_path / "drive_3")
    code, printed = call(capsys, "doctor", tmp_path / "drive_3" / "drive_3.mcap", "--picture", tmp_path / "grid.png")
    assert code == 1 and f"{cause} its first file, drive_0.mcap" in printed.out and "set rig" in printed.out


def test_a_driver_that_returns_with_raw_images_loses_no_frame(tmp_path):
    records = cases.records(8)
    write_bag([*records[:72], *cases.as_raw(records[72:])], tmp_path / "bag")
    frames, said = read(tmp_path / "bag")
    assert [len(frame.images) for frame in frames] == [6] * 8 and "in its place" in said[0]


@pytest.fixture
def run(shared, tmp_path, capsys):
    def run(bag, *options):
        arguments = shared / "data" / "cases" / bag, "--out", tmp_path, "--no-pictures", *options
        assert call(capsys, "run", *arguments)[0] == 0
        return list(jsonl.read(tmp_path / "maps.jsonl"))

    return run


def median_distance(expected, got):
    pairs = zip(expected, got, strict=True)
    return np.median([mean for one, other in pairs for mean, _ in layouts.distances(one, other, min_score=0)])


def test_real_frames_give_the_maps_of_the_plain_layout(run):
    plain = run("plain/drive")
    for case, metres in (
        ("h264_compressed_image", 0.25),
        ("upside_down_camera", 0.25),
        ("odometry_only", 0.001),
        ("base_link_above_ground", 0.001),
    ):
        maps = run(f"{case}/drive", "--min-score", "0.1")
        assert median_distance(plain, maps) < metres and maps[-1].memory_frames == 3
    assert maps[0].frame_id == "ground_link"


def test_real_calibration_files_and_kittis_layout(shared):
    root = shared / "data" / "cases"

    def cameras(bag, **settings):
        frames, _ = read(root / bag, **settings)
        return [(c.intrinsics.tolist(), c.is_distorted) for c in (frame.images[0].camera for frame in frames)]

    front = cameras("plain/drive", image_topics=["/cam_front/image_raw/compressed"])
    assert cameras("calibration_yaml/drive", rig=str(root / "calibration_yaml" / "cam_front.yaml")) == front != []
    assert cameras("kitti_layout") == cameras("kitti_layout", images_are="rectified") != []
