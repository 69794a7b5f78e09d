"""Random changes to a batch of photos, made on the device that holds it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class _Strength:
    """The most of each change. Hue is never changed: colour often is what names a species."""

    degrees: float
    shear: float
    crop: float
    light: float
    blur: float


_STRENGTHS = {"light": _Strength(8, 0, 0.15, 0.15, 0), "full": _Strength(30, 0.2, 0.3, 0.4, 1)}


def augment(pixels: Tensor, strength: str, seed: int) -> Tensor:
    """Flip, rotate, shear, crop, blur and relight `pixels` [batch, size, size, 3], 0 to 255."""
    if strength == "none":
        return pixels
    most = _STRENGTHS[strength]
    draws = torch.rand(10, len(pixels), generator=torch.Generator().manual_seed(seed))
    flip, turn, shear, wide, high, dx, dy, contrast, gain, blur = 2 * draws.to(pixels.device) - 1
    wide, high = 1 - most.crop * wide.abs(), 1 - most.crop * high.abs()
    turn, side = math.radians(most.degrees) * turn, torch.where(flip < 0, -wide, wide)
    rows = (
        (side * turn.cos(), high * (most.shear * shear - turn.sin()), (1 - wide) * dx),
        (side * turn.sin(), high * turn.cos(), (1 - high) * dy),
    )
    affine = torch.stack([torch.stack(row, dim=1) for row in rows], dim=1)
    x = pixels.permute(0, 3, 1, 2).float()
    grid = functional.affine_grid(affine, list(x.shape), align_corners=False)
    x = functional.grid_sample(x, grid, padding_mode="reflection", align_corners=False)
    contrast, gain, blur = (draw.view(-1, 1, 1, 1) for draw in (contrast, gain, blur))
    if most.blur:
        soft = functional.avg_pool2d(x, 3, stride=1, padding=1, count_include_pad=False)
        x = x.lerp(soft, most.blur * blur.clamp(min=0))
    grey = x.mean(dim=(1, 2, 3), keepdim=True)
    x = (grey + (x - grey) * (1 + most.light * contrast)) * (1 + most.light * gain)
    return x.clamp(0, 255).permute(0, 2, 3, 1)
