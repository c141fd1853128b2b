"""What a wrong rig costs a model, what calibration wins back, and what it adds to a frame.

python -m benchmarks.calibration DATASET [--scene S] [--model M] [--error PITCH,HEIGHT ...]

Each row has the mAP after the first 50 m of each drive, and over the whole of it.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from time import process_time

import numpy as np

from dev.spoilt_drives import misstated
from mambamap_ros import Mapper
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.mapper.calibration.survey import calibrate
from mambamap_ros.sources.datasets import open_dataset

_SETTLING_M = 50


def scores(mapper, drives, truths):
    """After the first metres, and in all."""
    late, whole = Evaluator(mapper.map_range), Evaluator(mapper.map_range)
    for frames, truth in zip(drives, truths, strict=True):
        mapper.reset()
        late.start_scene()
        whole.start_scene()
        places = np.array([frame.ego_pose[:3, 3] for frame in frames])
        driven = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=1).cumsum()
        for frame, lines, metres in zip(frames, truth, driven, strict=True):
            elements = mapper.step(frame).elements
            for evaluator in (whole, late) if metres >= _SETTLING_M else (whole,):
                evaluator.add(elements, lines, frame.ego_pose)
    return np.array([late.result().mean_ap, whole.result().mean_ap])


def time_stages(mapper):
    """CPU seconds, which other processes do not change."""
    spent, last, step = defaultdict(float), [0.0], mapper.step

    def lap(stage):
        spent[stage], last[0] = spent[stage] + process_time() - last[0], process_time()

    def timed(frame):
        last[0] = process_time()
        local_map = step(frame)
        lap("rest")
        return local_map

    mapper.on_stage, mapper.step = lap, timed
    return spent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--scene", action="append", default=[])
    parser.add_argument("--model")
    parser.add_argument("--error", action="append", help="Degrees and metres. Default: 2,0.4 and -2,-0.4 and 1,0")
    parser.add_argument("--uncorrected", action="store_true", help="Also score each wrong rig as it is stated.")
    arguments = parser.parse_args()
    on, off = (Mapper.load(arguments.model, min_score=0, calibration=each) for each in (True, False))
    scenes = open_dataset(arguments.dataset, arguments.scene)
    drives = [list(scene.frames()) for scene in scenes]
    truths = [[scene.ground_truth(index, on.map_range) for index in range(len(scene))] for scene in scenes]
    right = scores(off, drives, truths)

    def show(name, found):
        print(f"{name:45}", *(f"{a:5.1f} ({a / b:4.0%})" for a, b in zip(found, right, strict=True)), flush=True)

    show("the right rig, without calibration", right)
    on.warm_up()
    spent = time_stages(on)
    show("the right rig", scores(on, drives, truths))
    each_ms, added_ms = (1e3 * each / sum(map(len, drives)) for each in (sum(spent.values()), spent["calibration"]))
    print(f"  it takes {added_ms:.1f} of a frame's {each_ms:.1f} ms of CPU: +{added_ms / (each_ms - added_ms):.1%}")
    for error in arguments.error or ["2,0.4", "-2,-0.4", "1,0"]:
        pitch, height = map(float, error.split(","))
        wrong, name = [misstated(frames, pitch, height) for frames in drives], f"{pitch:g}° and {height:g} m off"
        if arguments.uncorrected:
            show(f"{name}, without calibration", scores(off, wrong, truths))
        show(f"{name}, with no option", scores(on, wrong, truths))
        calibrated = [list(calibrate(frames).corrected(frames)) for frames in wrong]
        show(f"{name}, after `calibrate`", scores(on, calibrated, truths))


if __name__ == "__main__":
    main()
