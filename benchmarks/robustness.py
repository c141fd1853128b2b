"""A model's mAP when its input is spoilt in the ways that a vehicle spoils it. Calibration is off.

python -m benchmarks.robustness DATASET [--model M] [--fast DATASET]

`--fast` is a dataset at 10 Hz. Every fifth frame of it is scored, once alone and once with those between mapped too.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.tracking import odometry_error
from dev.spoilt_drives import misstated
from mambamap_ros import Mapper
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.geometry.poses import relative
from mambamap_ros.sources.datasets import open_dataset


def unchanged(frame, number):
    return frame


def without_a_camera(frame, number):
    """Drive after drive, each camera takes its turn, and stays lost."""
    lost = number % len(frame.images)
    return replace(frame, images=[image for index, image in enumerate(frame.images) if index != lost])


def without_a_pose(frame, number):
    return replace(frame, ego_pose=None)


def pitched(frame, number):
    """Down in one drive, and up in the next."""
    return misstated([frame], pitch=0.5 * (-1) ** number)[0]


class Drift:
    """Odometry whose errors add up."""

    def __init__(self):
        self.rng, self.number = np.random.default_rng(0), None

    def __call__(self, frame, number):
        if number != self.number:
            self.number, self.true, self.told = number, frame.ego_pose, frame.ego_pose
        self.true, self.told = (
            frame.ego_pose,
            self.told @ relative(self.true, frame.ego_pose) @ odometry_error(self.rng),
        )
        images = [replace(i, ego_pose=self.told @ relative(self.true, i.ego_pose)) for i in frame.images]
        return replace(frame, images=images, ego_pose=self.told)


def score(mapper, scenes, spoil=unchanged, mapped_every=1, scored_every=1):
    evaluator = Evaluator(mapper.map_range)
    for number, scene in enumerate(scenes):
        mapper.reset()
        evaluator.start_scene()
        for index in range(0, len(scene), mapped_every):
            frame = scene.frame(index)
            elements = mapper.step(spoil(frame, number)).elements
            if index % scored_every == 0:
                evaluator.add(elements, scene.ground_truth(index, mapper.map_range), frame.ego_pose)
    return evaluator.result().mean_ap


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--model")
    parser.add_argument("--fast")
    arguments = parser.parse_args()
    load = partial(Mapper.load, arguments.model, min_score=0, calibration=False)
    mapper, scenes = load(), open_dataset(arguments.dataset)
    for name, spoil in [
        ("as recorded", unchanged),
        ("one camera lost", without_a_camera),
        ("0.5 degrees of pitch", pitched),
        ("pose errors of 0.2 m and 0.5 degrees", Drift()),
        ("no pose, so no memory and no tracking", without_a_pose),
    ]:
        print(f"{name}: {score(mapper, scenes, spoil):.1f} mAP", flush=True)
    if arguments.fast:
        untracked, fast = load(tracking=False), open_dataset(arguments.fast)
        for name, every in [("2 Hz", 5), ("10 Hz", 1)]:
            with_tracker, without = (score(each, fast, unchanged, every, 5) for each in (mapper, untracked))
            print(f"{name}: {with_tracker:.1f} mAP, and {without:.1f} without tracking", flush=True)


if __name__ == "__main__":
    main()
