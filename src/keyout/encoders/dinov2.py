"""DINOv2, read where it tells species apart best, and computed no further than that.

The usual embedding is the class token after the last block. What the class token *gathers* from
the patches in the last two blocks, and how much that varies over the subject, separates look-alike
species better. It is cheaper too: the last block needs one query and no MLP, and the two blocks
before it need only the patches that the class token attends to. docs/method.md has the figures.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

KEPT_PATCHES = {-3: 0.6, -2: 0.35}
"""For a block, counted from the end: the share of all patches that goes on past its attention."""


class _Dinov2(nn.Module):
    """The network for one size. Subclasses map pixels [batch, 3, size, size] to embeddings."""

    USUAL_PATCHES: int
    """The patches along each side, unless another size is asked for."""

    def __init__(self, model: Any, size: int) -> None:
        super().__init__()
        embeddings = model.embeddings
        self.patches = embeddings.patch_embeddings.projection
        self.count = (size // model.config.patch_size) ** 2
        with torch.no_grad():  # a blank image yields the class token and every position, resized
            fixed = embeddings(torch.zeros(1, 3, size, size))
        self.leading = fixed.shape[1] - self.count  # the class token, and any registers
        self.tokens = nn.Parameter(fixed[:, : self.leading].clone())
        self.positions = nn.Parameter(fixed[:, self.leading :] - self.patches.bias.detach())
        heads = model.config.num_attention_heads
        self.blocks: Any = nn.ModuleList(Block(layer, heads) for layer in model.encoder.layer)
        self.norm = model.layernorm

    def tokenise(self, pixels: Tensor) -> Tensor:
        """[batch, tokens, hidden]"""
        patches = self.patches(pixels).flatten(2).transpose(1, 2) + self.positions
        return torch.cat([self.tokens.expand(len(pixels), -1, -1), patches], dim=1)


class SceneReader(_Dinov2):
    """For tags, which may be small and anywhere: the class token, the patches' mean and peak."""

    USUAL_PATCHES = 22

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.tokenise(pixels)
        for block in self.blocks:
            x = block(x)[0]
        x = self.norm(x)
        patches = x[:, self.leading :]
        # The factors give the three parts about the same spread from photo to photo.
        return torch.cat([x[:, 0], 2 * patches.mean(dim=1), 1.5 * patches.amax(dim=1)], dim=1)


class AttentionReader(_Dinov2):
    """For finding the specimen: how much the class token attends to each patch, row by row."""

    USUAL_PATCHES = 16

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.tokenise(pixels)
        for block in self.blocks:
            x, attention, _ = block(x, last=block is self.blocks[-1])
        return attention[:, :, 0, self.leading :].sum(dim=1)


class SubjectReader(_Dinov2):
    """For one specimen: what the class token gathers in the last two blocks."""

    USUAL_PATCHES = 13

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.tokenise(pixels)
        parts = []
        for index, block in enumerate(self.blocks, start=-len(self.blocks)):
            share = KEPT_PATCHES.get(index)
            prune = partial(self._most_attended, share=share) if share else None
            x, attention, values = block(x, prune, last=index == -1)
            if index >= -2:
                parts += [
                    _gather(attention[:, :, :1], values)[:, 0],
                    self._variety(attention, values),
                ]
        return torch.cat([nn.functional.normalize(part, dim=1) for part in parts], dim=1)

    def _variety(self, attention: Tensor, values: Tensor) -> Tensor:
        """How much each value varies over the subject, as a logarithm about its mean."""
        share = attention[:, :, :1, self.leading :].sqrt()  # wider than the few spots it rests on
        share, values = share / share.sum(dim=3, keepdim=True), values[:, :, self.leading :]
        deviations = values - share @ values
        variance = (share @ (deviations * deviations)).flatten(1).clamp(min=1e-6).log()
        return variance - variance.mean(dim=1, keepdim=True)

    def _most_attended(self, attention: Tensor, share: float) -> Tensor:
        count = round(share * self.count)
        patches = attention[:, :, 0, self.leading :].sum(dim=1).topk(count).indices + self.leading
        leading = torch.arange(self.leading, device=patches.device).expand(len(patches), -1)
        return torch.cat([leading, patches], dim=1)[:, :, None]


class Block(nn.Module):
    """One transformer block, with its constant factors folded into the weights."""

    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        query, key, value, output = _linear_parts(layer.attention)
        self.heads = heads
        self.norm1, self.norm2, self.mlp = layer.norm1, layer.norm2, layer.mlp
        self.query = _scaled(query, torch.tensor((query.out_features // heads) ** -0.5))
        self.key, self.value = key, value
        self.output = _scaled(output, layer.layer_scale1.lambda1)
        _scaled(_linear_parts(self.mlp)[-1], layer.layer_scale2.lambda1)

    def forward(
        self, x: Tensor, prune: Callable[[Tensor], Tensor] | None = None, last: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The tokens after this block, of those that `prune` picks; its attention; its values.

        The `last` block is asked for the class token's attention alone, and leaves the tokens be.
        """
        attention, values = self._attend(x, 1 if last else x.shape[1])
        if last:
            return x, attention, values
        gathered = _gather(attention, values)
        if prune:
            kept = prune(attention).expand(-1, -1, x.shape[2])
            x, gathered = x.gather(1, kept), gathered.gather(1, kept)
        x = x + self.output(gathered)
        return x + self.mlp(self.norm2(x)), attention, values

    def _attend(self, x: Tensor, queries: int) -> tuple[Tensor, Tensor]:
        """Attention [batch, heads, queries, tokens] and values [batch, heads, tokens, any]."""
        x = self.norm1(x)
        asking = x if queries == x.shape[1] else x[:, :queries]
        query, key, value = (
            part.unflatten(2, (self.heads, -1))
            for part in (self.query(asking), self.key(x), self.value(x))
        )
        attention = (query.transpose(1, 2) @ key.permute(0, 2, 3, 1)).softmax(dim=-1)
        return attention, value.transpose(1, 2)


def _gather(attention: Tensor, values: Tensor) -> Tensor:
    """[batch, queries, hidden]"""
    return (attention @ values).transpose(1, 2).flatten(2)


def _linear_parts(module: nn.Module) -> list[nn.Linear]:
    """By order, which has outlasted several renamings in transformers."""
    return [part for part in module.modules() if isinstance(part, nn.Linear)]


@torch.no_grad()
def _scaled(linear: nn.Linear, factor: Tensor) -> nn.Linear:
    linear.weight.mul_(factor[..., None])
    if linear.bias is not None:
        linear.bias.mul_(factor)
    return linear
