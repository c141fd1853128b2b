"""Feeds a checkup from a bag."""

from pathlib import Path

from mambamap_ros.doctor.checkup import Checkup
from mambamap_ros.doctor.findings import Finding
from mambamap_ros.errors import InputError
from mambamap_ros.sources.bag import Bag
from mambamap_ros.sources.stamps import SECOND


def examine_bag(path: Path, checkup: Checkup, seconds: float | None) -> list[Finding]:
    """Reads the first `seconds`, or all of it."""
    try:
        bag = Bag(path, checkup.warn)
    except InputError as error:
        return [Finding.of(str(error), serious=True)]
    time_ns, start_ns = 0, None
    with bag:
        try:
            for topic, time_ns, message in bag.messages(checkup.start(bag.types)):
                start_ns = time_ns if start_ns is None else start_ns
                if seconds is not None and time_ns - start_ns > seconds * SECOND:
                    break
                checkup.add(topic, time_ns, message)
        except InputError as error:
            checkup.fail(str(error))
    return checkup.finish(time_ns)
