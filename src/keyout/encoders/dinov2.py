"""DINOv2, read where it tells species apart best, and computed no further than that.

The usual embedding is the class token after the last block. What the class token *gathers* from
the patches in the last two blocks, and how much that varies over the subject, separates look-alike
species better. It is cheaper too: the last block needs one query and no MLP, and the two blocks
before it need only the patches that the class token attends to. docs/method.md has the figures.

It is written in the array API: on ndonnx's arrays it records a graph, and `backbones.Trainable`
runs it in PyTorch. The fields' names are those of a fine-tuned model's stored weights.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from keyout.arrays import Array, dot, namespace
from keyout.encoders.layers import (
    LayerNorm,
    Linear,
    PatchEmbedding,
    constant,
    gelu,
    largest,
    normalise,
    softmax,
    take_tokens,
)

KEPT_PATCHES = {-3: 0.6, -2: 0.35}
"""For a block, counted from the end: the share of all patches that goes on past its attention."""


@dataclass(frozen=True)
class Mlp:
    """The second half of a block."""

    fc1: Linear
    fc2: Linear

    def __call__(self, x: Array) -> Array:
        return self.fc2(gelu(self.fc1(x)))


@dataclass(frozen=True)
class Block:
    """One transformer block, with its constant factors folded into the weights."""

    norm1: LayerNorm
    norm2: LayerNorm
    mlp: Mlp
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    heads: int

    def __call__(
        self, x: Array, prune: Callable[[Array], Array] | None = None, last: bool = False
    ) -> tuple[Array, Array, Array]:
        """The tokens after this block, of those that `prune` picks; its attention; its values.

        The `last` block is asked for the class token's attention alone, and leaves the tokens be.
        """
        attention, values = self._attend(x, last)
        if last:
            return x, attention, values
        gathered = _gather(attention, values)
        if prune:
            kept = prune(attention)
            x, gathered = take_tokens(x, kept), take_tokens(gathered, kept)
        x = x + self.output(gathered)
        return x + self.mlp(self.norm2(x)), attention, values

    def _attend(self, x: Array, last: bool) -> tuple[Array, Array]:
        """Attention [batch, heads, queries, tokens] and values [batch, heads, tokens, any]."""
        x = self.norm1(x)
        query = self._by_head(self.query(x[:, :1, :] if last else x), (0, 2, 1, 3))
        key = self._by_head(self.key(x), (0, 2, 3, 1))
        return softmax(dot(query, key)), self._by_head(self.value(x), (0, 2, 1, 3))

    def _by_head(self, x: Array, order: tuple[int, ...]) -> Array:
        xp = namespace(x)
        return xp.permute_dims(xp.reshape(x, (*x.shape[:2], self.heads, -1)), order)


@dataclass(frozen=True)
class Dinov2:
    """The network for one grid of patches. It takes standardised pixels [batch, 3, height, width].

    Attributes:
        tokens: [1, leading, hidden], the class token and any registers.
        positions: [1, patches, hidden]
    """

    patches: PatchEmbedding
    tokens: Array
    positions: Array
    blocks: Sequence[Block]
    norm: LayerNorm

    @property
    def leading(self) -> int:
        """How many tokens come before the patches."""
        return self.tokens.shape[1]

    def tokenise(self, pixels: Array) -> Array:
        """[batch, tokens, hidden]"""
        xp = namespace(pixels)
        patches = self.patches(pixels) + constant(pixels, self.positions)
        shape = pixels.shape[0], *self.tokens.shape[1:]
        return xp.concat([xp.broadcast_to(constant(pixels, self.tokens), shape), patches], axis=1)

    def hidden_states(self, pixels: Array) -> Iterator[Array]:
        """[batch, tokens, hidden] after each block in turn. A block runs only when asked for."""
        x = self.tokenise(pixels)
        for block in self.blocks:
            x = block(x)[0]
            yield x

    def patch_tokens(self, pixels: Array, blocks: Sequence[int]) -> list[Array]:
        """[batch, patches, hidden] after each of `blocks`, counted from 1, and the final norm."""
        states = dict(zip(range(1, max(blocks) + 1), self.hidden_states(pixels), strict=False))
        return [self.norm(states[block][:, self.leading :, :]) for block in blocks]


class Readout(Dinov2):
    """A way to make embeddings [batch, width] of the network's work."""

    USUAL_PATCHES: ClassVar[int]
    """The patches along each side, unless another size is asked for."""

    def __call__(self, pixels: Array) -> Array:
        raise NotImplementedError

    def _class_attention(self, attention: Array) -> Array:
        """[batch, patches]: how much the class token attends to each, over all heads."""
        return namespace(attention).sum(attention[:, :, 0, self.leading :], axis=1)


class SceneReadout(Readout):
    """For tags, which may be small and anywhere: the class token, the patches' mean and peak."""

    USUAL_PATCHES = 22

    def __call__(self, pixels: Array) -> Array:
        xp = namespace(pixels)
        *_, x = self.hidden_states(pixels)
        x = self.norm(x)
        patches = x[:, self.leading :, :]
        mean, peak = xp.mean(patches, axis=1), xp.max(patches, axis=1)
        # The factors give the three parts about the same spread from photo to photo.
        return xp.concat([x[:, 0, :], 2 * mean, 1.5 * peak], axis=1)


class AttentionReadout(Readout):
    """For finding the specimen: how much the class token attends to each patch, row by row."""

    USUAL_PATCHES = 16

    def __call__(self, pixels: Array) -> Array:
        x = self.tokenise(pixels)
        for block in self.blocks:
            x, attention, _ = block(x, last=block is self.blocks[-1])
        return self._class_attention(attention)


class SubjectReadout(Readout):
    """For one specimen: what the class token gathers in the last two blocks."""

    USUAL_PATCHES = 13

    def __call__(self, pixels: Array) -> Array:
        x = self.tokenise(pixels)
        parts = []
        for index, block in enumerate(self.blocks, start=-len(self.blocks)):
            share = KEPT_PATCHES.get(index)
            prune = partial(self._most_attended, share=share) if share else None
            x, attention, values = block(x, prune, last=index == -1)
            if index >= -2:
                attention = attention[:, :, :1, :]
                parts += [_gather(attention, values)[:, 0, :], self._variety(attention, values)]
        return namespace(x).concat([normalise(part) for part in parts], axis=1)

    def _variety(self, attention: Array, values: Array) -> Array:
        """How much each value varies over the subject, as a logarithm about its mean."""
        xp = namespace(values)
        share = xp.sqrt(attention[..., self.leading :])  # wider than the few spots it rests on
        share = share / xp.sum(share, axis=3, keepdims=True)
        values = values[:, :, self.leading :, :]
        deviations = values - dot(share, values)
        variance = xp.reshape(dot(share, deviations * deviations), (values.shape[0], -1))
        variety = xp.log(xp.clip(variance, min=1e-6))
        return variety - xp.mean(variety, axis=1, keepdims=True)

    def _most_attended(self, attention: Array, share: float) -> Array:
        """[batch, kept]: the leading tokens, and the patches that the class token attends to."""
        xp = namespace(attention)
        count = round(share * self.positions.shape[1])
        patches = largest(self._class_attention(attention), count) + self.leading
        leading = xp.arange(self.leading, device=patches.device)
        leading = xp.broadcast_to(leading, (patches.shape[0], self.leading))
        return xp.concat([leading, patches], axis=1)


READOUTS: dict[str, type[Readout]] = {
    "subject": SubjectReadout,
    "scene": SceneReadout,
    "attention": AttentionReadout,
}


def _gather(attention: Array, values: Array) -> Array:
    """[batch, queries, hidden]"""
    xp = namespace(values)
    by_query = xp.permute_dims(dot(attention, values), (0, 2, 1, 3))
    return xp.reshape(by_query, (*by_query.shape[:2], -1))
