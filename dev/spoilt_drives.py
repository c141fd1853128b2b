"""A drive's frames with the faults that vehicles have."""

from dataclasses import replace

from scipy.spatial.transform import Rotation

from mambamap_ros.geometry.poses import invert, make_pose, planar_pose, yaw_of


def with_images(frame, change):
    return replace(frame, images=[change(image) for image in frame.images])


def misstated(frames, pitch=0.0, height=0.0, roll=0.0, only=None):
    """The cameras are really pitched down by, higher by and rolled by so much, against what the frames then state."""
    error = invert(make_pose((0, 0, height), Rotation.from_rotvec([roll, pitch, 0], degrees=True).as_matrix()))

    def change(image):
        camera = replace(image.camera, vehicle_from_camera=error @ image.camera.vehicle_from_camera)
        return replace(image, camera=camera) if only in (None, camera.name) else image

    return [with_images(frame, change) for frame in frames]


def swapped(frames, one, other):
    def swap(frame):
        data = {image.camera.name: image.data for image in frame.images}
        data[one], data[other] = data[other], data[one]
        return with_images(frame, lambda image: replace(image, data=data[image.camera.name]))

    return list(map(swap, frames))


def with_poses(frames, change):
    def moved(each):
        return each if each.ego_pose is None else replace(each, ego_pose=change(each.ego_pose))

    return [with_images(moved(frame), moved) for frame in frames]


def stalled(frames, pose):
    return with_poses(frames, lambda _: pose)


def flat(frames):
    """As from wheel odometry."""
    return with_poses(frames, lambda pose: planar_pose(*pose[:2, 3], yaw_of(pose)))


def stamped_late(frames, count):
    """Each image has the stamp, and so the pose, of `count` frames later."""
    return [
        replace(late, images=[replace(a, data=b.data) for a, b in zip(late.images, frame.images, strict=True)])
        for frame, late in zip(frames[max(0, -count) :], frames[max(0, count) :], strict=False)
    ]


def with_cameras(frames, *names):
    return [replace(frame, images=[each for each in frame.images if each.camera.name in names]) for frame in frames]
