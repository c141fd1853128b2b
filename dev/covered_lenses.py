"""What a camera gives when its lens is covered. A cover stays as it is, and the sensor's noise does not."""

import cv2
import numpy as np

COVERS = ("dark", "glare", "mud")


def covered(kind, width, height, rng, noise=4.0, seed=0):
    """BGR pixels. `seed` chooses the cover."""
    own, (rows, columns) = np.random.default_rng(seed), np.mgrid[:height, :width] / width
    if kind == "dark":
        scene = np.full((height, width, 3), own.uniform(3, 25))
    elif kind == "glare":
        x, y = own.uniform(0.1, 0.6, 2)
        scene = (150 + 150 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 0.1))[..., None] * (0.95, 1, 1)
    else:
        blots = sum(
            cv2.resize(own.normal(0, 60 / count, (count, 2 * count)), (width, height), interpolation=cv2.INTER_CUBIC)
            for count in (3, 6, 12)
        )
        scene = (90 + blots)[..., None] * (0.55, 0.8, 1)
    return (scene + rng.normal(0, noise, scene.shape)).clip(0, 255).astype(np.uint8)
