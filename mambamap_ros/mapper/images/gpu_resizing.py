"""Resizing for `images.fit: stretch` on a GPU, where a frame's JPEGs are decoded in one batch.

Other resizing stays on the host: it decodes at reduced size, which is cheap, and weights depend on how that rounds.
"""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.io import ImageReadMode, decode_jpeg

from mambamap_ros.data.decoding import decode, sample_size, whole_jpeg
from mambamap_ros.data.frame import CameraImage
from mambamap_ros.mapper.images.preprocess import Resized, resize_image
from mambamap_ros.mapper.images.resize_plan import Lens, ResizePlan, blaming, plan_resize, source_pixels
from mambamap_ros.mapper.images.resizing import Threads
from mambamap_ros.model.config import ModelConfig


class _Job(NamedTuple):
    image: CameraImage
    plan: ResizePlan
    data: Tensor
    """A JPEG's bytes, or [height, width, 3] BGR pixels."""


class GpuResizer:
    def __init__(self, config: ModelConfig, device: torch.device) -> None:
        self._config, self._device, self._threads = config, device, Threads()

    def __call__(self, images: Sequence[CameraImage]) -> list[Resized | str]:
        try:
            return self._resize_all(images, batch_jpegs=True)
        except RuntimeError as error:  # One bad JPEG fails the batch, and the host's decoder can say which.
            warnings.warn(f"decoding on the host, since the GPU's decoder failed: {error}", stacklevel=1)
            return self._resize_all(images, batch_jpegs=False)

    def _resize_all(self, images: Sequence[CameraImage], batch_jpegs: bool) -> list[Resized | str]:
        prepared = self._threads.each(lambda image: self._prepare(image, batch_jpegs), images)
        jobs = [each for each in prepared if isinstance(each, _Job)]
        decoded = self._decode([job.data for job in jobs])
        # These come to the host first, so that it does not wait for the resizing.
        samples = [_grey_sample(rgb).cpu().numpy() for rgb in decoded]
        resized = (
            Resized(job.image, self._stretch(rgb, job.plan), job.plan.pixel_from_camera, sample)
            for job, rgb, sample in zip(jobs, decoded, samples, strict=True)
        )
        return [next(resized) if isinstance(each, _Job) else each for each in prepared]

    def _prepare(self, image: CameraImage, batch_jpegs: bool) -> _Job | Resized:
        plan = plan_resize(image.camera, self._config.images)
        if plan.by_area:
            resized = resize_image(image, self._config)
            return resized._replace(pixels=resized.pixels.to(self._device))
        if batch_jpegs and (data := whole_jpeg(image)):
            return _Job(image, plan, torch.frombuffer(bytearray(data), dtype=torch.uint8))
        with blaming(image.camera):
            return _Job(image, plan, torch.from_numpy(np.require(decode(image), None, ["C", "W"])))

    def _decode(self, data: list[Tensor]) -> list[Tensor]:
        """[3, height, width] RGB, on the device."""
        jpegs = [each for each in data if each.ndim == 1]
        if jpegs and self._device.type == "cuda":
            # The decoder writes on a stream of its own, into memory that queued work may still be using.
            torch.cuda.current_stream(self._device).synchronize()
        batch = iter(decode_jpeg(jpegs, ImageReadMode.RGB, self._device) if jpegs else ())
        return [next(batch) if each.ndim == 1 else each.to(self._device).permute(2, 0, 1).flip(0) for each in data]

    def _stretch(self, rgb: Tensor, plan: ResizePlan) -> Tensor:
        pixels = F.interpolate(rgb[None].float(), plan.size[::-1], mode="bilinear")
        if plan.lens:
            pixels = F.grid_sample(pixels, _grid(plan.lens, plan.size, self._device), align_corners=False)
        return (pixels if self._config.images.channel_order == "rgb" else pixels.flip(1))[0].permute(1, 2, 0)


def _grey_sample(rgb: Tensor) -> Tensor:
    grey = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]
    return F.adaptive_avg_pool2d(grey[None], sample_size(*grey.shape[::-1])[::-1])[0].round().byte()


@lru_cache(maxsize=32)
def _grid(lens: Lens, source_size: tuple[int, int], device: torch.device) -> Tensor:
    sources = torch.from_numpy(np.stack(source_pixels(lens), axis=-1))
    return ((2 * sources[None] + 1) / torch.tensor(source_size) - 1).to(device)
