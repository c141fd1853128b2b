from itertools import accumulate
from types import SimpleNamespace

import pytest
from bag_cases import RIG, START_NS, transform
from hypothesis import given, settings
from hypothesis import strategies as st

from mambamap_ros.sources.camera_sync import CameraSync

ROUND_STARTS_MS = list(accumulate([0, 100, 50, 100, 100, 50, 100]))


def image(milliseconds, number):
    header = transform("", "", START_NS + round(milliseconds * 1e6), [0] * 7).header
    return SimpleNamespace(header=header, number=number)


def staggered():
    return [
        (name, image(start + delay, number))
        for number, start in enumerate(ROUND_STARTS_MS)
        for name, (_, delay) in RIG.items()
    ]


def synchronise(arrivals, topics=tuple(RIG)):
    """The numbers of the images in each round, and the causes of drops."""
    drops, rounds = [], []
    sync = CameraSync(topics, 50_000_000, drops.append)
    for topic, message in arrivals:
        sync.add(topic, message)
        rounds += sync.rounds()
    return [{each.number for each in images.values()} for images in rounds], drops


@settings(deadline=None, max_examples=30)
@given(st.permutations(list(RIG) * len(ROUND_STARTS_MS)))
def test_staggered_rounds_stay_together_in_any_order_of_arrival(order):
    streams = {name: iter([message for topic, message in staggered() if topic == name]) for name in RIG}
    assert synchronise((name, next(streams[name])) for name in order) == ([{number} for number in range(7)], [])


def test_a_lost_image_costs_one_round():
    rounds, drops = synchronise((name, got) for name, got in staggered() if (name, got.number) != ("front", 1))
    assert rounds == [{0}, {2}, {3}, {4}, {5}, {6}]
    assert len(drops) == 1 and "no image on front " in drops[0]


@pytest.mark.parametrize("missed", range(1, 12))
def test_joining_in_the_middle_of_a_round_finds_the_rhythm(missed):
    assert synchronise(staggered()[missed:])[0][-4:] == [{3}, {4}, {5}, {6}]


def test_fast_cameras_realign_after_a_lost_image():
    arrivals = [(name, image(33.3 * n, n)) for n in range(6) for name in "ab" if (name, n) != ("b", 2)]
    assert synchronise(arrivals, "ab")[0] == [{0}, {1}, {3}, {4}, {5}]


def test_a_looping_bag_starts_over_even_after_half_a_round():
    rounds, _ = synchronise(staggered()[:-3] + staggered())
    assert rounds == [{number} for number in (*range(6), *range(7))]


def test_a_silent_camera_is_named():
    rounds, drops = synchronise([("a", image(100 * n, n)) for n in range(40)], "ab")
    assert not rounds and len(drops) > 20 and "no image on b " in drops[0]


def test_stamps_that_stand_still_are_refused():
    rounds, drops = synchronise([("a", image(0, n)) for n in range(2)], "a")
    assert rounds == [{0}] and "stamps on a" in drops[0]
