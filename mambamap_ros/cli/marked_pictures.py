"""A command's picture, which may take the place of an earlier one of that command's, and of no other file."""

from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from mambamap_ros.atomic import has_mark, replacing
from mambamap_ros.errors import InputError

if TYPE_CHECKING:
    from mambamap_ros.data.frame import Pixels


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"--picture takes the name of a .jpg or .png file, not {path}")


def save_picture(picture: "Pixels", path: Path, command: str) -> Path:
    """Returns its name, which has a number if `path` is taken."""
    import cv2

    mark = f"Drawn by mambamap {command}".encode()  # After the end of the image, where viewers do not look.
    names = chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))
    path = next(name for name in names if not name.exists() or has_mark(name, mark))
    with replacing(path) as file:
        file.write(cv2.imencode(path.suffix, picture)[1].tobytes() + mark)
    return path
