"""Which image topics the cameras of a rig are."""

from collections.abc import Callable, Iterator, Mapping

from mambamap_ros.errors import InputError
from mambamap_ros.sources.topics.cameras import topic_names
from mambamap_ros.sources.topics.cameras.rig import Rig
from mambamap_ros.sources.topics.names import listed, words

_OF_ANY_CAMERA = {"camera", "cam", "info", "calibration", "calib", "intrinsics"}


def match_rig(rig: Rig, images: list[str], infos: Mapping[str, str], warn: Callable[[str], None]) -> dict[str, str]:
    """The rig's name for each image topic that it covers. `infos` has the CameraInfo topics that there are."""

    def is_one_camera(topics: list[str]) -> bool:
        return len({topic_names.name_of(topic, infos.get(topic, "")) for topic in topics}) == 1

    found: dict[str, str] = {}
    unused = []
    for name, aliases in rig.names.items():
        choices = [topics for topics in _named_like(aliases, images) if topics]
        if rig.fits_any_camera and is_one_camera(images):
            choices = choices or [images]
        topics = next(filter(is_one_camera, choices), [])
        if choices and not topics:
            raise InputError(
                f"the rig's camera {name} could be {' or '.join(choices[0])}; give it more of its topic's name"
            )
        if taken := [topic for topic in topics if topic in found]:
            raise InputError(f"the rig's cameras {found[taken[0]]} and {name} both fit {taken[0]}; keep one")
        found.update(dict.fromkeys(topics, name))
        unused += [] if topics else [name]
    unmatched = (
        f"no image topic is named like the rig's {listed(unused)}; name each after a part of its topic, one of "
        f"{listed(images)}"
    )
    if unused and not found:
        raise InputError(unmatched)
    if unused:
        warn(unmatched)
    return found


def _named_like(aliases: tuple[str, ...], images: list[str]) -> Iterator[list[str]]:
    """First by a run of whole parts of the topic, in any case. Then by the words of such a run, in any order."""
    for alias in aliases:
        yield [topic for topic in images if f"/{alias.strip('/').lower()}/" in f"{topic.lower()}/"]
    for alias in aliases:
        if said := set(words(alias)) - _OF_ANY_CAMERA:
            yield [topic for topic in images if said in _words_of_runs(topic)]


def _words_of_runs(topic: str) -> list[set[str]]:
    parts = topic.split("/")
    runs = ("/".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end))
    return [set(words(run)) - _OF_ANY_CAMERA for run in runs]
