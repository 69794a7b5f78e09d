"""Grad-ECLIP (Zhao and others, 2024): where in a photo an image-text model finds a text.

In the last attention, taken as a single head, `o` is what the class token gathers. A patch's heat
is `ReLU(s * sum(w * v))`: `w` is the gradient of the image-text cosine by `o`, `v` is the patch's
value, and `s` is the cosine of the query with its key, scaled to run from 0 to 1 over the patches.
SigLIP has no class token, and the probe of its pooling head plays that part.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from keyout.arrays import Floats
from keyout.encoders.backbones import Backbone
from keyout.errors import KeyoutError


@dataclass
class _Seen:
    gathered: Tensor
    closeness: Tensor
    values: Tensor


def grad_eclip(backbone: Backbone, photo: Image.Image, texts: Floats) -> Floats:
    """[texts, patches down, patches across], for embedded `texts` [texts, width]."""
    seen: list[_Seen] = []

    def single_head(module: Any, given: tuple[Any, ...], named: dict[str, Any], output: Any) -> Any:
        tokens = [*given, *(named.get(name) for name in ("hidden_states", "query", "key"))]
        asking, *rest = [own for own in tokens if isinstance(own, Tensor) and own.ndim == 3]
        query, keys, values = _project(module, asking[0, :1], (rest[0] if rest else asking)[0])
        attention = (query @ keys.T / math.sqrt(query.shape[1])).softmax(dim=1)
        gathered = (attention @ values).detach().requires_grad_()
        seen.append(_Seen(gathered, functional.cosine_similarity(query, keys), values))
        usual = output[0] if isinstance(output, tuple) else output
        changed = torch.cat([module.out_proj(gathered)[None], usual[:, 1:]], dim=1)
        return (changed, *output[1:]) if isinstance(output, tuple) else changed

    pixels = np.array(photo.resize((backbone.size,) * 2, Image.Resampling.BICUBIC, reducing_gap=3))
    backbone.requires_grad_(False)
    with (
        torch.enable_grad(),
        _last_attention(backbone).register_forward_hook(single_head, with_kwargs=True),
    ):
        cosines = backbone(torch.from_numpy(pixels)[None])[0] @ torch.from_numpy(texts).T
        (own,) = seen
        gradients = torch.cat(
            [torch.autograd.grad(c, own.gathered, retain_graph=True)[0] for c in cosines]
        )
    side = math.isqrt(len(own.values))
    closeness, values = own.closeness[-(side**2) :], own.values[-(side**2) :]
    closeness = (closeness - closeness.min()) / (closeness.max() - closeness.min())
    return (closeness * (gradients @ values.T)).relu().reshape(-1, side, side).numpy()


def _last_attention(backbone: Backbone) -> nn.Module:
    found = [module for module in backbone.modules() if hasattr(module, "out_proj")]
    if not found:
        raise KeyoutError(
            "Grad-ECLIP needs the vision transformer of CLIP or SigLIP. Leave out --text."
        )
    return found[-1]


def _project(module: Any, asking: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
    """The query [1, width], and the keys and values [tokens, width]."""
    if hasattr(module, "q_proj"):
        return module.q_proj(asking), module.k_proj(tokens), module.v_proj(tokens)
    parts = (asking, tokens, tokens), module.in_proj_weight.chunk(3), module.in_proj_bias.chunk(3)
    return tuple(functional.linear(*own) for own in zip(*parts, strict=True))
