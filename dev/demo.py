"""`make demo`: renders a drive, replays it through the node over DDS, and animates the maps that a subscriber gets."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from PIL import Image

from dev.live_node import MAMBAMAP, LiveNode
from mambamap_ros.export.pictures.frame_picture import draw
from mambamap_ros.sources.bags.bag import Bag
from mambamap_ros.sources.bags.frames import BagFrames
from mambamap_ros.sources.topics.topic_settings import TopicSettings

FRAMES = 20
SEED = 2027
BAG = "drive"  # It is kept, for the README's next lines.


def mambamap(*arguments: object) -> None:
    print("$ mambamap", *arguments, flush=True)
    subprocess.run([*MAMBAMAP, *map(str, arguments)], check=True)


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    bag = out / BAG
    with TemporaryDirectory() as scratch, LiveNode(out / "node.log", queue_size=FRAMES, autosave_limit_mb=0) as node:
        if not bag.exists():
            drives = Path(scratch) / "drives"
            mambamap("synth", "--out", drives, "--drives", 1, "--frames", FRAMES, "--seed", SEED, "--width", 800)
            mambamap("convert", drives, "--out", bag)
        print("$ mambamap replay", bag, flush=True)
        node.replay(bag)
        node.wait_until(lambda: len(node.maps) == FRAMES)
        with Bag(bag) as opened:
            frames = BagFrames(opened, TopicSettings(), warn=print, drop=print)
            pictures = [draw(frame, local_map) for frame, local_map in zip(frames, node.maps, strict=True)]

    first, *rest = (Image.fromarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)) for picture in pictures)
    first.save(out / "maps.gif", save_all=True, append_images=rest, duration=500, loop=0)
    cv2.imwrite(str(out / "map.png"), pictures[FRAMES // 2])
    print(f"A subscriber received {len(node.maps)} maps. See {out / 'maps.gif'} and {out / 'map.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
