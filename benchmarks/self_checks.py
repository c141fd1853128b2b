"""How the vehicle's checks of itself do on a dataset. No model is run.

python -m benchmarks.self_checks alarms DATASET [--scene S]   what is reported of drives that have no fault
python -m benchmarks.self_checks faults DATASET [--scene S]   how soon stalls, swaps and clock offsets are named
"""

import argparse
from collections import Counter, defaultdict
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from dev import spoilt_drives as spoilt
from mambamap_ros.geometry.poses import metres_apart
from mambamap_ros.mapper.calibration.survey import Survey
from mambamap_ros.sources.datasets import open_dataset

_DRIVING_M_PER_S = 1.0
_FAULT_AT, _WATCHED = 14, 12  # Frames. By then the checks have settled, and look less often.


def alarms_of(checked):
    calibration = checked.calibration
    yield from (f"camera {name}: {cause}" for name, cause in checked.masked.items())
    yield from calibration.findings()
    yield from filter(None, [checked.frame.no_pose_cause, checked.news])


def speeds(frames):
    steps = pairwise(frames)
    return np.array([metres_apart(a.ego_pose, b.ego_pose) * 1e9 / (b.stamp_ns - a.stamp_ns) for a, b in steps])


def alarms(scenes):
    seconds, totals = Counter(), Counter()
    for scene in scenes:
        frames = list(scene.frames())
        results, speed = list(map(Survey().add, frames)), speeds(frames)
        period = (frames[-1].stamp_ns - frames[0].stamp_ns) / 1e9 / len(speed)
        seconds[scene.conditions] += period * len(speed)
        totals.update({"km": speed.sum() * period / 1e3, "seconds standing": (speed < 0.05).sum() * period})
        totals[f"drives that end {results[-1].calibration.state}"] += 1
        if found := [(index, alarm) for index, result in enumerate(results) for alarm in alarms_of(result)]:
            totals.update({"drives with an alarm": 1, "frames with an alarm": len({index for index, _ in found})})
            where = f"{scene.name}, {scene.conditions}, frames {found[0][0]} to {found[-1][0]}"
            print(f"{where}: {found[0][1].partition(';')[0]}", flush=True)
        elif slight := sum(result.calibration.moves_cameras for result in results):
            totals.update({"drives with a slight correction": 1, "frames with a slight correction": slight})
    print({name: f"{each / 60:.1f} min" for name, each in seconds.items()}, {k: round(v, 1) for k, v in totals.items()})


def delay(frames, start, is_named):
    """Seconds from the last sound frame until the fault is named."""
    named = (frame for frame, result in zip(frames, map(Survey().add, frames), strict=True) if is_named(result))
    return next(((frame.stamp_ns - frames[max(0, start - 1)].stamp_ns) / 1e9 for frame in named), np.inf)


def faults(scenes):
    delays, offsets = defaultdict(list), defaultdict(list)
    for number, scene in enumerate(scenes):
        frames = list(scene.frames())
        pairs = list(combinations([image.camera.name for image in frames[0].images], 2))
        for start, when in ((0, "from the start"), (_FAULT_AT, "while driving")):
            before, during = frames[:start], frames[start : start + _WATCHED]
            if speeds(during[:7]).min() < _DRIVING_M_PER_S:
                continue
            stalled = [*before, *spoilt.stalled(during, frames[max(0, start - 1)].ego_pose)]
            delays[f"stall {when}"].append(delay(stalled, start, lambda result: result.frame.ego_pose is None))
            for names in pairs if len(scenes) == 1 else pairs[7 * number % max(1, len(pairs)) :][:1]:
                swapped = [*before, *spoilt.swapped(during, *names)]
                found = delay(swapped, start, lambda result, names=names: set(result.masked) == set(names))
                delays[f"swap {when}"].append(found)
        for late in (1, -1, 4, -4) if len(scenes) == 1 else [(1, -1, 4, -4)[number % 4]]:
            *_, last = map(Survey().add, spoilt.stamped_late(frames, late))
            true = (frames[0].stamp_ns - frames[abs(late)].stamp_ns) / 1e9 * np.sign(late)
            offsets[abs(late)].append(abs(last.calibration.clock_offset_s - true))
    for name, each in delays.items():
        soon = f"{np.sum(np.round(each, 1) <= 3)} of {len(each)} within 3 s, median {np.median(each):.1f} s"
        print(f"{name}: {soon}, {np.isinf(each).sum()} not within {_WATCHED} frames")
    for late, errors in offsets.items():
        print(f"clock off by {late} frames: {np.sum(np.array(errors) < 0.11)} of {len(errors)} measured to 0.1 s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["alarms", "faults"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--scene", action="append", default=[])
    arguments = parser.parse_args()
    {"alarms": alarms, "faults": faults}[arguments.what](open_dataset(arguments.dataset, arguments.scene))


if __name__ == "__main__":
    main()
