"""Backbone and feature pyramid."""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mambamap_ros.errors import InputError
from mambamap_ros.model.config import DEFORMABLE_RESNET, BackboneConfig
from mambamap_ros.model.resnet import DeformableResNet

# In these modules, a norm that is declared right after a convolution is all that reads its output.
_FOLDABLE = {"Sequential", "Bottleneck", "DeformableResNet", "ConvNormAct", "ConvBnAct", "MobileNetV3"}
_LEAST_SPREAD = 0.1  # A blank image stays blank.


def build_backbone(config: BackboneConfig, pretrained: bool = False) -> tuple[nn.Module, list[int]]:
    """The backbone and the channels of its levels. `pretrained` downloads a timm model's weights."""
    if config.name == DEFORMABLE_RESNET:
        resnet = DeformableResNet(config.resnet_width, config.strides)
        return resnet, resnet.channels

    import timm  # Slow to import, and the ResNet does without it.

    if not timm.is_model(config.name):
        raise InputError(
            f"backbone {config.name!r} is neither {DEFORMABLE_RESNET!r} nor a model of timm {timm.__version__}"
        )
    try:
        offered = timm.create_model(config.name, features_only=True).feature_info.reduction()  # type: ignore
        levels = [offered.index(stride) for stride in config.strides]
    except (RuntimeError, ValueError):
        raise InputError(f"backbone {config.name!r} has no feature maps at strides {config.strides}") from None
    # Unlike some architectures' own feature classes, this one drops the stages after the last level.
    backbone = timm.create_model(
        config.name, pretrained=pretrained, features_only=True, out_indices=levels, feature_cls="getter"
    )
    return backbone, backbone.feature_info.channels()  # type: ignore


def _conv_norm(inputs: int, outputs: int, size: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    nn.init.xavier_uniform_(conv.weight)
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs)))


class ImageEncoder(nn.Module):
    def __init__(self, config: BackboneConfig, channels: int) -> None:
        super().__init__()
        self._may_round, self._standardises = config.bfloat16, config.standardise
        self.backbone, widths = build_backbone(config)
        self.lateral = nn.ModuleList(_conv_norm(width, channels, 1) for width in widths)
        self.smooth = nn.ModuleList(_conv_norm(channels, channels, 3) for _ in widths)

    def streamline(self) -> None:
        """For inference only: folds the norms into their convolutions, and lowers the precision where it may."""
        for parent in [module for module in self.modules() if type(module).__name__ in _FOLDABLE]:
            for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
                if type(conv) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d):
                    setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                    setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))  # timm's norms hold the activation.
        on_cpu = next(self.parameters()).device.type == "cpu"
        rounds = self._may_round and on_cpu and torch.cpu._is_avx512_bf16_supported()
        self.to(torch.bfloat16 if rounds else torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> list[Tensor]:
        """[n, 3, height, width] -> [n, C, h, w] for each stride, finest first."""
        if self._standardises:
            spread, mean = torch.std_mean(images[:, :, ::4, ::4], dim=(1, 2, 3), keepdim=True)
            images = (images - mean) / (spread + _LEAST_SPREAD)
        features = self.backbone(images.to(next(self.lateral.parameters()).dtype))
        levels = [lateral(level) for lateral, level in zip(self.lateral, features, strict=True)]
        for finer in reversed(range(len(levels) - 1)):
            levels[finer] = levels[finer] + F.interpolate(levels[finer + 1], size=levels[finer].shape[-2:])
        return [smooth(level).to(images.dtype) for smooth, level in zip(self.smooth, levels, strict=True)]
