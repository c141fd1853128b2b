"""What `mambamap train` reads. The defaults are the paper's."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mambamap_ros.model.config import ModelConfig
from mambamap_ros.settings import Settings


class Data(Settings):
    root: Path
    split: str | None = None
    """An official split's name, or a file of scene names."""
    scenes: tuple[str, ...] = ()
    first_frames: PositiveInt | None = None
    """Only so many of each scene, for a quick trial."""
    moved_copies: NonNegativeInt = 0
    """Use each scene this many more times, from a vehicle frame that is turned and shifted at random."""
    licence: str | None = None
    """The model takes it on. Unless it is given, nuScenes and Argoverse 2 have their own, and other data has none."""


class Augmentation(Settings):
    colour_jitter: bool = True
    grid_mask: float = Field(default=0.7, ge=0, le=1)
    """The chance that a frame has a grid of squares blanked out."""
    mirror: bool = False
    """Swap left and right in half of the clips: images, cameras, poses and map together."""
    other_cameras: float = Field(default=0, ge=0, le=1)
    """The share of frames that get another camera's hard contrast, and as many that show the vehicle's own body."""
    lost_camera: float = Field(default=0, ge=0, le=1)
    """The share of clips that lack one camera."""
    pose_noise: tuple[NonNegativeFloat, NonNegativeFloat] = (0, 0)
    """In metres and degrees: the deviation of the poses that warp the memory, in the noisiest clips."""
    calibration_noise: tuple[NonNegativeFloat, NonNegativeFloat] = (0, 0)
    """In metres and degrees: the deviation of the rig's height and tilt from its calibration, in the noisiest clips."""
    degrade: float = Field(default=0, ge=0, le=1)
    """The share of images that get shadows, darkness, blur, sharpening, noise or another compression."""
    photo_mix: float = Field(default=0, ge=0, le=1)
    """The share of labelled images that borrow from one of the `photos`, and of photos that borrow their paint."""


class Phase(Settings):
    """A stretch of training with an optimiser and a learning-rate schedule of its own."""

    trains: Literal["all", "images", "bev", "decoder"] = "all"
    """`images` and `bev` stop there. `decoder` learns from BEVs that are computed once and stored."""
    epochs: PositiveFloat = 30
    batch_size: PositiveInt = 8
    """Frames in one optimiser step, over all processes."""
    accumulation: PositiveInt = 1
    single_frame_share: float = Field(default=1 / 6, ge=0, le=1)
    """The paper's first stage: this share of the steps, at the start, sees single frames. The rest sees sequences."""
    memory_ramp_share: float = Field(default=0, ge=0, le=1)
    """Over this share of the sequence steps, the memory grows from one frame to its full size."""
    learning_rate: PositiveFloat = 2.5e-4
    backbone_learning_rate: NonNegativeFloat = 2.5e-5
    frozen: tuple[str, ...] = ()
    """Weights that do not learn, as patterns such as `*.backbone.conv1.*`."""
    warmup_steps: NonNegativeInt = 500
    dense_weight: NonNegativeFloat = 0
    """Of a loss on every BEV cell, which is not in the paper."""
    road_weight: NonNegativeFloat = 0
    """Of a loss in the images: on their labels for `surfaces`, or else on the map. Not in the paper either."""
    chamfer_weight: NonNegativeFloat = 0
    """Of a loss on each matched line's Chamfer distance, in metres. Scores then learn to fall with that distance."""
    photos: NonNegativeFloat = 0
    """How many of the `photos` go with each frame."""
    mirror: bool = True
    """False leaves out `augmentation.mirror`, which halves the BEVs that a `decoder` phase stores."""

    @model_validator(mode="after")
    def _has_a_loss(self) -> "Phase":
        if self.trains == "bev" and not self.dense_weight:
            raise ValueError("a phase that trains `bev` needs a dense_weight above 0")
        if (self.trains == "images" or self.photos) and not self.road_weight:
            raise ValueError("a phase that trains `images` or has photos needs a road_weight above 0")
        if self.trains == "decoder" and (self.dense_weight or self.road_weight):
            raise ValueError("a phase that trains `decoder` changes no BEV, so it takes no dense_weight or road_weight")
        return self


class TrainConfig(Settings):
    model: ModelConfig = ModelConfig()
    data: Data
    more_data: tuple[Data, ...] = ()
    """Other datasets, whose frames are mixed in."""
    photos: tuple[Path, ...] = ()
    """Folders of single labelled images, from which the image encoder alone learns."""
    validation: Data | None = None
    out: Path
    start_from: Path | None = None
    """A model file whose weights are taken wherever they fit."""
    backbone_weights: Literal["imagenet", "random"] | Path = Field(default="imagenet", union_mode="left_to_right")
    """Unless `start_from` is given."""
    sampling_spread: PositiveFloat = 1
    """Scales the offsets with which deformable attention starts. On a coarse grid the paper's reach too far."""
    instance_step: PositiveFloat | None = None
    """The Δ with which instance fusion starts. The usual ones suit long sequences, but its history is a few frames."""
    freeze_backbone_norm: bool = True
    augmentation: Augmentation = Augmentation()
    phases: tuple[Phase, ...] = Field(default=(Phase(),), min_length=1)
    class_weight: NonNegativeFloat = 5
    points_weight: NonNegativeFloat = 50
    muon: bool = False
    """Train weight matrices with Muon, and only the rest with AdamW. Not in the paper."""
    weight_decay: NonNegativeFloat = 0.01
    gradient_clip: PositiveFloat = 35
    seed: NonNegativeInt = 0
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is mixed precision on a GPU and on a CPU that has bfloat16, and otherwise float32."""
    device: str = "auto"
    workers: NonNegativeInt = 4
    checkpoint_steps: PositiveInt = 500
    validation_steps: PositiveInt = 5000

    @model_validator(mode="after")
    def _photos_can_be_used(self) -> "TrainConfig":
        if self.model.bev.lift != "surfaces" and (self.photos or any(p.trains == "images" for p in self.phases)):
            raise ValueError("photos, and a phase that trains `images`, need model.bev.lift: surfaces")
        if not self.photos and any(phase.photos for phase in self.phases):
            raise ValueError("a phase takes photos, but `photos` lists no folder")
        return self

    def augmentation_in(self, phase: Phase) -> Augmentation:
        return self.augmentation.model_copy(update={"mirror": self.augmentation.mirror and phase.mirror})
