"""A result as tables for the terminal."""

from rich import box
from rich.table import Table

from mambamap_ros.data.local_map import DEFAULT_MIN_SCORE, Label
from mambamap_ros.evaluation.average_precision import THRESHOLDS
from mambamap_ros.evaluation.result import Result


def ap_table(result: Result) -> Table:
    (length, width), thresholds = result.map_range, THRESHOLDS[result.map_range]
    table = Table(
        "class", title=f"Chamfer AP in percent: {result.frames} frames, {length:g}x{width:g} m", box=box.SIMPLE
    )
    for heading in ("true", "predicted", *(f"{threshold:.1f} m" for threshold in thresholds), "AP", "C-AP"):
        table.add_column(heading, justify="right")
    for label, by_threshold in result.ap.items():
        counts = (result.truth_counts[label], result.prediction_counts[label])
        aps = (*by_threshold.values(), result.class_ap[label], result.class_consistent_ap[label])
        table.add_row(label.value, *map(str, counts), *(f"{ap:.1f}" for ap in aps))
    table.add_section()
    table.add_row("mAP", *[""] * (2 + len(thresholds)), f"{result.mean_ap:.1f}", style="bold")
    table.add_row("C-mAP", *[""] * (3 + len(thresholds)), f"{result.mean_consistent_ap:.1f}", style="bold")
    if absent := [label.value for label, count in result.truth_counts.items() if not count]:
        table.caption = f"No true {' or '.join(absent)}: that scores 0 and still counts."
    return table


def before_and_after_table(scores: dict[str, tuple[Result, Result]]) -> Table:
    """`scores` are by what was scored. A class that has no true line there is left blank, and counts as 0."""
    table = Table("Chamfer AP in percent", "", box=box.SIMPLE)
    for heading in (*(label.value for label in Label), "mAP"):
        table.add_column(heading, justify="right")
    for name, results in scores.items():
        for title, when, result in zip(
            (name, f"{results[0].frames} frames"), ("before", "after"), results, strict=True
        ):
            aps = (f"{ap:.1f}" if result.truth_counts[label] else "" for label, ap in result.class_ap.items())
            table.add_row(title, when, *aps, f"{result.mean_ap:.1f}", end_section=when == "after")
    return table


def lanes_table(result: Result) -> Table:
    table = Table("The ego lane", box=box.SIMPLE)
    for heading in ("", "of"):
        table.add_column(heading, justify="right")
    for measure, (hits, of) in result.lanes.items():
        table.add_row(measure.value, f"{100 * hits / of:.1f}%", str(of))
    return table


def steadiness_table(result: Result) -> Table:
    table = Table(f"Matched lines that score {DEFAULT_MIN_SCORE:g} or more", "", box=box.SIMPLE)
    table.add_row("id switches", f"{result.id_switches} in {result.repeated_matches} repeated matches")
    table.add_row("jitter", "not measured" if result.jitter is None else f"{result.jitter:.3f} m")
    if result.coverage is not None:
        table.add_row("errors inside the 90% intervals", f"{result.coverage:.1f}%")
    return table
