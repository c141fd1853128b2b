"""Feeds a checkup from a bag."""

from functools import partial
from pathlib import Path

from mambamap_ros.doctor.checkup import Checkup
from mambamap_ros.doctor.findings import Finding
from mambamap_ros.errors import InputError
from mambamap_ros.sources.bags.bag import Bag
from mambamap_ros.sources.bags.frames import inputs_of, static_advice, topics_to_read
from mambamap_ros.sources.topics.inputs import is_static
from mambamap_ros.sources.topics.stamps import SECOND


def examine_bag(path: Path, checkup: Checkup, seconds: float | None) -> list[Finding]:
    """Reads the first `seconds`, or all of it."""
    try:
        bag = Bag(path, checkup.warn)
    except InputError as error:
        return [Finding.of(str(error), serious=True)]
    time_ns, start_ns = 0, None
    with bag:
        inputs = checkup.start(bag.types, partial(inputs_of, bag))
        checkup.transforms.static_advice = static_advice(bag)
        try:
            for topic, time_ns, message in bag.messages(*topics_to_read(bag, inputs)):
                # Converters write static transforms at time 0.
                if start_ns is None and time_ns and not is_static(topic):
                    start_ns = time_ns
                if seconds is not None and start_ns is not None and time_ns - start_ns > seconds * SECOND:
                    break
                checkup.add(topic, time_ns, message)
                checkup.catch_up(time_ns)
        except InputError as error:
            checkup.fail(str(error))
    return checkup.finish(time_ns)
