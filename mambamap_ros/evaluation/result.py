"""The figures of one evaluation."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from mambamap_ros.data.local_map import Label
from mambamap_ros.evaluation.lanes import Measure, Share
from mambamap_ros.geometry.polylines import MapRange

ApTable = dict[Label, dict[float, float]]
"""Percent by class, then by threshold in metres."""


@dataclass(frozen=True)
class Result:
    map_range: MapRange
    frames: int
    ap: ApTable
    consistent_ap: ApTable
    """Counts a match only under the id that first matched that true line."""
    truth_counts: dict[Label, int]
    prediction_counts: dict[Label, int]
    id_switches: int
    repeated_matches: int
    """Confident matches of a true line that had one before. Each could have been an id switch."""
    jitter: float | None
    """Metres. None if no line was matched in two consecutive frames."""
    coverage: float | None
    """The percentage of errors inside the 90% intervals. None if no matched line has a sigma."""
    lanes: dict[Measure, Share] = field(default_factory=dict)

    @property
    def class_ap(self) -> dict[Label, float]:
        return _by_class(self.ap)

    @property
    def class_consistent_ap(self) -> dict[Label, float]:
        return _by_class(self.consistent_ap)

    @property
    def mean_ap(self) -> float:
        """A class with no ground truth scores 0 and still counts."""
        return fmean(self.class_ap.values())

    @property
    def mean_consistent_ap(self) -> float:
        return fmean(self.class_consistent_ap.values())

    def to_dict(self) -> dict[str, Any]:
        classes = {
            label.value: {
                "AP": self.class_ap[label],
                "AP_by_threshold": {str(threshold): ap for threshold, ap in self.ap[label].items()},
                "C-AP": self.class_consistent_ap[label],
                "ground_truth": self.truth_counts[label],
                "predictions": self.prediction_counts[label],
            }
            for label in Label
        }
        return {
            "mAP": self.mean_ap,
            "C-mAP": self.mean_consistent_ap,
            "id_switches": self.id_switches,
            "repeated_matches": self.repeated_matches,
            "jitter_m": self.jitter,
            "coverage_90": self.coverage,
            "range": list(self.map_range),
            "frames": self.frames,
            "classes": classes,
            "lanes": {measure.name.lower(): share._asdict() for measure, share in self.lanes.items()},
        }


def _by_class(table: ApTable) -> dict[Label, float]:
    return {label: fmean(by_threshold.values()) for label, by_threshold in table.items()}
