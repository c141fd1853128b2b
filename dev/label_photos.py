"""Gives photos of roads a label for every pixel, for the `photos` of a training config. From the repository's root:

    python -m dev.label_photos out/photos --drives out/drives/train data/road-images/*

It needs `pip install transformers`. A small head on DINOv2's features learns from rendered images, which have every
`Surface`, and from the labels that the photos come with, which have only some. It then labels the photos, within what
their own labels allow, and `small-generated` adds the paint. A folder has `images/`, and may have `labels/` with an
`info.json` that lists their values.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
import typer
from rich.progress import track
from torch import nn
from torch.nn import functional as F

from mambamap_ros.data.decoding import decode
from mambamap_ros.data.surfaces import UNKNOWN, Surface
from mambamap_ros.model.backbone.layers import ConvNorm
from mambamap_ros.model.files.model_file import find_model, load_model
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.training.batches.augment import jitter_colours

WIDTH, HEIGHT, PATCHES, PATCH = 512, 208, (44, 17), 14
PAINT = [Surface.LANE_LINE, Surface.CROSSING, Surface.OTHER_PAINT, Surface.STOP_LINE]
WEIGHTS = torch.tensor([2.0 if surface in PAINT else 1.0 for surface in Surface])


class Example(NamedTuple):
    name: str
    pixels: np.ndarray
    allowed: np.ndarray
    """For each pixel, a bit for each surface that it may be."""


def strip(image, interpolation):
    """The rows from a little above where the horizon usually is."""
    rows = round(image.shape[1] * HEIGHT / WIDTH)
    top = max(0, min(round(0.3 * len(image)), len(image) - rows))
    return cv2.resize(image[top : top + rows], (WIDTH, HEIGHT), interpolation=interpolation)


def meanings(annotated):
    """A set that has no value for paint counts it as road. One that has none for pavements says only what is road."""
    table = np.full(256, 255, np.uint8)
    paint = sum(1 << surface for surface in PAINT)
    if Surface.ROAD in annotated:
        table[Surface.ROAD] = 1 << Surface.ROAD | (1 << Surface.CROSSING if Surface.LANE_LINE in annotated else paint)
        table[Surface.LANE_LINE] = paint
    if Surface.PAVEMENT in annotated:
        for surface in (Surface.OTHER, Surface.PAVEMENT, Surface.VEHICLE):
            table[surface] = 1 << surface
    return table


def photos(folder):
    for file in sorted((folder / "images").iterdir()):
        labels, allowed = folder / "labels" / f"{file.stem}.png", np.full((HEIGHT, WIDTH), 255, np.uint8)
        if labels.exists():
            table = meanings([*map(int, json.loads((folder / "info.json").read_bytes())["annotated_values"])])
            given = table[strip(cv2.imread(labels, cv2.IMREAD_GRAYSCALE), cv2.INTER_NEAREST_EXACT)]
            # Outlines were drawn coarsely, so beside one, either side's label may be right.
            shifts = [np.roll(given, shift, axis) for shift in (-2, 2) for axis in (0, 1)]
            allowed = np.bitwise_or.reduce([given, *shifts])
        yield Example(f"{folder.name}/{file.stem}", strip(cv2.imread(file), cv2.INTER_AREA), allowed)


def renders(root, count):
    rng, scenes = np.random.default_rng(0), open_dataset(root)
    table = np.array([1 << value if value < len(Surface) else 255 for value in range(UNKNOWN + 1)], np.uint8)
    for number in range(count):
        scene = scenes[number * len(scenes) // count]
        index = rng.integers(len(scene))
        images = scene.frame(index).images
        image = images[rng.integers(len(images))]
        labels = strip(
            cv2.resize(
                scene.image_labels(index)[image.camera.name],
                (WIDTH, WIDTH * image.camera.height // image.camera.width),
                interpolation=cv2.INTER_NEAREST_EXACT,
            ),
            cv2.INTER_NEAREST_EXACT,
        )
        yield Example(f"{scene.name}/{index}-{image.camera.name}", strip(decode(image), cv2.INTER_CUBIC), table[labels])


def normalised(pixels):
    rgb = torch.from_numpy(np.ascontiguousarray(pixels[..., ::-1])).float()
    return ((rgb - torch.tensor([123.7, 116.3, 103.5])) / 57.6).permute(0, 3, 1, 2)


@cache
def dino():
    from transformers import AutoModel

    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


@torch.no_grad()
def features(example, folder):
    """Of a middle layer, which knows paint, and of the last, which knows things. They are kept in `folder`."""
    file = folder / f"{example.name}.npy"
    if not file.exists():
        pixels = cv2.resize(example.pixels, np.multiply(PATCHES, PATCH), interpolation=cv2.INTER_CUBIC)
        layers = dino()(normalised(pixels[None]), output_hidden_states=True).hidden_states
        tokens = torch.cat([dino().layernorm(layers[n])[0, 1:] for n in (7, 12)], dim=-1)
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, tokens.view(*PATCHES[::-1], -1).half().numpy())
    return torch.from_numpy(np.load(file)).float().permute(2, 0, 1)


class Head(nn.Module):
    """DINOv2 says what is there, and a shallow look at the pixels says exactly where."""

    def __init__(self):
        super().__init__()
        self.what = nn.Sequential(nn.Dropout2d(0.2), ConvNorm(768, 128, 1), ConvNorm(128, 32, 3))
        self.where = ConvNorm(3, 16, 3, 2)
        self.coarser = ConvNorm(16, 32, 3, 2)
        self.middle = nn.Sequential(ConvNorm(32, 32, 3), ConvNorm(32, 16, 3))
        self.fine = nn.Sequential(ConvNorm(16, 16, 3), nn.Conv2d(16, len(Surface), 1))

    def forward(self, pixels, tokens):
        spread, mean = torch.std_mean(pixels, dim=(1, 2, 3), keepdim=True)
        where = self.where((pixels - mean) / (spread + 0.1))
        coarser = self.coarser(where)
        middle = self.middle(coarser + F.interpolate(self.what(tokens), coarser.shape[2:], mode="bilinear"))
        return self.fine(where + F.interpolate(middle, scale_factor=2))


def bits(allowed):
    return torch.from_numpy(allowed[:, None] >> np.arange(len(Surface), dtype=np.uint8)[:, None, None] & 1).float()


def train(groups, folder, steps):
    """Each step takes four examples of each group."""
    rng, head = np.random.default_rng(0), Head().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.05)
    for step in track(range(steps), "Training"):
        batch = [group[index] for group in groups for index in rng.integers(len(group), size=4)]
        pixels = jitter_colours(torch.from_numpy(np.stack([each.pixels for each in batch])), rng).numpy()
        tokens = torch.stack([features(each, folder) for each in batch]).contiguous(memory_format=torch.channels_last)
        allowed = bits(np.stack([each.allowed[step % 2 :: 2, step // 2 % 2 :: 2] for each in batch]))
        inputs = [each.flip(3) if step % 8 < 4 else each for each in (normalised(pixels), tokens, allowed)]
        likelihood = (head(*inputs[:2]).contiguous().softmax(1) * inputs[2]).sum(1)
        weights = (inputs[2] * WEIGHTS[:, None, None] + 9 * (1 - inputs[2])).amin(1)
        optimiser.zero_grad()
        (-weights * (likelihood + 1e-6).log()).mean().backward()
        optimiser.step()
        schedule.step()
    return head.eval()


@torch.no_grad()
def label(head, example, folder):
    """Pixels of which the head is unsure stay unknown."""
    pixels, tokens = normalised(example.pixels[None]), features(example, folder)[None]
    logits = head(pixels, tokens) + head(pixels.flip(3), tokens.flip(3)).flip(3)
    chances = F.interpolate(logits / 2, scale_factor=2, mode="bilinear").softmax(1) * bits(example.allowed[None])
    surest, surface = (chances / chances.sum(1)).max(1)
    return surface.masked_fill(~(surest > 0.55), UNKNOWN)[0].byte().numpy()


def brightness_over_road(pixels, on_road):
    """How much brighter each pixel is than the road around it, as a share. Blue is left out, since yellow lacks it."""
    light = cv2.GaussianBlur(pixels[..., 1:].mean(axis=2).astype(np.uint8), (3, 3), 0.6)
    light = np.where(on_road, light, cv2.erode(light, np.ones((5, 5))))
    far, near = (cv2.medianBlur(light, size) for size in (15, 41))
    nearness = np.linspace(-0.4, 1.4, HEIGHT).clip(0, 1)[:, None]
    around = far + nearness * (np.minimum(far, near) - far.astype(float))
    brighter = (light - around) / (around + 25)
    grain = cv2.medianBlur((255 * abs(brighter)).clip(0, 255).astype(np.uint8), 41) / 255
    return brighter - 2 * (grain - 0.015).clip(0)


@torch.no_grad()
def with_paint(labels, pixels, encoder):
    """The head is too coarse for paint. That is what is brighter than the road, and what an encoder takes for paint.

    The encoder has seen only renders. Where the two disagree, the road is unknown.
    """
    image = F.interpolate(normalised(pixels[None]), (176, 432), mode="bilinear", antialias=True)
    logits = encoder(image)[0] + encoder(image.flip(3))[0].flip(3)
    chances = F.interpolate(logits / 2, labels.shape, mode="bilinear").softmax(1)[0].numpy()
    road = np.isin(labels, [Surface.ROAD, *PAINT])
    on_road = cv2.morphologyEx((road | (labels == UNKNOWN)).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0
    on_road &= cv2.blur(road.astype(np.float32), (41, 21)) > 0.15
    bright, paint = brightness_over_road(pixels, on_road), chances[PAINT].sum(0)
    kinds = np.stack([cv2.GaussianBlur(each, (0, 0), 3) for each in chances[PAINT]])
    kind = np.where(kinds.max(0) > 0.6 * kinds.sum(0), np.uint8(PAINT)[kinds.argmax(0)], UNKNOWN)
    kind[kind == Surface.CROSSING] = UNKNOWN
    striped = cv2.blur((on_road & (bright > 0.1)).astype(np.float32), (41, 9)) > 0.08
    crossing = chances[Surface.CROSSING] + 0.3 * (labels == Surface.CROSSING)
    rules = [
        (~on_road, labels),
        (striped & (crossing > 0.7), Surface.CROSSING),
        ((bright > 0.08) & (paint > 0.5) | (bright > 0.2) & (paint > 0.15), kind),
        (striped & (crossing > 0.2) | (bright > 0.15) | (bright > 0.03) & (paint > 0.4) | (paint > 0.9), UNKNOWN),
        (labels == Surface.CROSSING, Surface.ROAD),
    ]
    return np.select(*zip(*rules, strict=True), labels).astype(np.uint8)


def main(out: Path, folders: list[Path], drives: Path = typer.Option(), rendered: int = 500, steps: int = 1600):  # noqa: B008
    torch.manual_seed(0)
    real, store = [example for folder in folders for example in photos(folder)], out / ".features"
    groups = [[example for example in real if example.allowed.min() < 255], [*renders(drives, rendered)]]
    for example in track([*real, *groups[1]], "DINOv2"):
        features(example, store)
    head, encoder = train(groups, store, steps), load_model(find_model("small-generated")).eval().image_encoder
    for example in track(real, "Labelling"):
        folder, name = example.name.split("/")
        labels = with_paint(label(head, example, store), example.pixels, encoder)
        for kind, image in (("images", example.pixels), ("labels", labels)):
            (out / folder / kind).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(out / folder / kind / f"{name}.png", image)


if __name__ == "__main__":
    typer.run(main)
