"""MMTLB's visual encoder: the first four blocks of S3D, and a head."""

import pickle
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from signloom.errors import SignloomError, first_line, needs_extra
from signloom.inputs.pixels import PixelInput, Pixels
from signloom.models.layers import Dropout, MaskedBatchNorm, TimeConvolution, positions
from signloom.models.network import Encoded, Encoder, EncoderSettings
from signloom.plugins import register
from signloom.tensors import autocast_type, full_precision, length_mask, upload

LAYERS = 13
FRAMES_A_STEP = 4
BACKBONE_WIDTH, HEAD_WIDTH, INNER_WIDTH = 832, 512, 2048
BYTES_A_PIXEL, BYTES_A_PIXEL_WHOLE_GRAPH = 130, 300
"""A little under the peaks of a pass in half precision, with checkpointing and without."""
MOMENTUM = 0.02
"""With torchvision's 0.001, the statistics lag the weights by thousands of steps."""


@register
class S3DEncoderSettings(EncoderSettings):
    kind: str = "s3d"
    weights: str = "kinetics"
    """Either "kinetics", "random", or a file of weights that are named as in torchvision."""
    dropout: float = Field(0.3, ge=0, lt=1)
    checkpointing: bool = True
    """Keep only each layer's input for the backward pass, and compute the rest again."""

    reads = Pixels

    def build(self, inputs: PixelInput, labels: int, pretrained: bool) -> S3DEncoder:
        encoder = S3DEncoder(self, inputs.size, labels)
        if pretrained and self.weights != "random":
            encoder.backbone.load(self.weights)
        return encoder


class Backbone(nn.Module):
    """The clips lie end to end. Layers that look along time see one at a time."""

    def __init__(self, checkpointing: bool) -> None:
        super().__init__()
        with needs_extra("video"):
            from torchvision.models.video import S3D, S3D_Weights

        self._kinetics, self._checkpointing = S3D_Weights.KINETICS400_V1, checkpointing
        self.features = S3D().features[:LAYERS].to(memory_format=torch.channels_last_3d)
        self.set_momentum(MOMENTUM)

    def set_momentum(self, momentum: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.BatchNorm3d):
                module.momentum = momentum

    def load(self, name: str) -> None:
        try:
            if name == "kinetics":
                weights = self._kinetics.get_state_dict(check_hash=True, weights_only=True)
            elif Path(name).suffix == ".safetensors":
                weights = load_file(name)
            else:
                weights = torch.load(name, map_location="cpu", weights_only=True)
            self.load_state_dict({key: weights[key] for key in self.state_dict()})
        except (
            *(OSError, EOFError, RuntimeError, LookupError, TypeError),
            *(pickle.UnpicklingError, SafetensorError),
        ) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
            raise SignloomError(
                f"Cannot load the S3D weights {name} ({cause}). Download "
                f"{self._kinetics.url} and give --set encoder.weights=FILE. To train without "
                "them, give --set encoder.weights=random."
            ) from None

    def forward(self, signs: Pixels, steps: list[int]) -> Tensor:
        """(all steps, BACKBONE_WIDTH). Each clip's last frame is held to fill its last step."""
        device, lengths = signs.frames.device, signs.lengths
        rows = [
            clip[torch.arange(FRAMES_A_STEP * count).clamp(max=len(clip) - 1)]
            for clip, count in zip(torch.arange(sum(lengths)).split(lengths), steps, strict=True)
        ]
        preset = self._kinetics.transforms()
        mean, spread = upload(torch.tensor([preset.mean, preset.std]), device)
        frames = signs.scaled().index_select(0, upload(torch.cat(rows), device))
        states = torch.addcmul((0.5 - mean) / spread, frames, 0.5 / spread)
        states = states[None].permute(0, 4, 1, 2, 3)
        for layer in self.features:
            learning = states.requires_grad or any(p.requires_grad for p in layer.parameters())
            if self._checkpointing and learning and torch.is_grad_enabled():
                states = checkpoint(_run, layer, states, steps, use_reentrant=False)
            else:
                states = _run(layer, states, steps)
        return states[0].mean((2, 3), dtype=torch.float32).T


def _run(layer: Any, states: Tensor, steps: list[int]) -> Any:
    """Apply one of torchvision's layers to (1, channels, all frames, height, width)."""
    if isinstance(layer, nn.Sequential):
        for part in layer:
            states = _run(part, states, steps)
        return states
    if branches := list(layer.children()):
        return torch.cat([_run(branch, states, steps) for branch in branches], 1)
    if getattr(layer, "in_channels", None) == 3:
        # Half precision would round away an adversarial change of the pixels.
        half = autocast_type(states.device)
        with full_precision(states.device):
            return layer(states).to(half or states.dtype)
    if len(steps) > 1 and getattr(layer, "kernel_size", [1])[0] > 1:
        clips = states.split([count * states.shape[2] // sum(steps) for count in steps], 2)
        return torch.cat([layer(clip) for clip in clips], 2)
    return layer(states)


class Head(nn.Module):
    def __init__(self, dropout: float, labels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(BACKBONE_WIDTH, HEAD_WIDTH)
        self.batch_norm = MaskedBatchNorm(HEAD_WIDTH)
        self.inner_norm, self.norm = nn.LayerNorm(HEAD_WIDTH), nn.LayerNorm(HEAD_WIDTH)
        self.widen = TimeConvolution(HEAD_WIDTH, INNER_WIDTH)
        self.narrow = TimeConvolution(INNER_WIDTH, HEAD_WIDTH)
        self.dropout = Dropout(dropout)
        self.labels = nn.Linear(HEAD_WIDTH, labels) if labels else None
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.kaiming_normal_(module.weight)

    def forward(self, states: Tensor, mask: Tensor) -> Encoded:
        states = self.batch_norm(self.linear(states).float(), mask).relu()
        states = self.dropout(states + positions(states.shape[1], HEAD_WIDTH, states.device))
        inner = self.dropout(self.widen(self.inner_norm(states), mask).relu())
        states = self.norm(states + self.dropout(self.narrow(inner, mask)))
        return Encoded(states, mask, None if self.labels is None else self.labels(states))


class S3DEncoder(Encoder):
    stride = FRAMES_A_STEP

    def __init__(self, settings: S3DEncoderSettings, size: int, labels: int) -> None:
        super().__init__()
        self.width, self._settings, self._size = HEAD_WIDTH, settings, size
        self.backbone = Backbone(settings.checkpointing)
        self.head = Head(settings.dropout, labels)

    @torch.no_grad()
    def prime(self, signs: Pixels) -> None:
        """Random weights come with no batch statistics, and a frozen layer would never get any."""
        if self._settings.weights == "random":
            self.backbone.set_momentum(1.0)
            self.backbone.train()(signs, _steps(signs))
            self.backbone.eval().set_momentum(MOMENTUM)

    def least_bytes_a_frame(self, views: bool) -> int:
        backward = views or any(p.requires_grad for p in self.backbone.parameters())
        whole_graph = backward and not self._settings.checkpointing
        return self._size**2 * (BYTES_A_PIXEL_WHOLE_GRAPH if whole_graph else BYTES_A_PIXEL)

    def forward(self, signs: Pixels) -> Encoded:
        steps = _steps(signs)
        states = pad_sequence(list(self.backbone(signs, steps).split(steps)), batch_first=True)
        mask = upload(length_mask(torch.tensor(steps), max(steps)), states.device)
        encoded: Encoded = self.head(states, mask)
        return encoded


def _steps(signs: Pixels) -> list[int]:
    return [-(-length // FRAMES_A_STEP) for length in signs.lengths]
