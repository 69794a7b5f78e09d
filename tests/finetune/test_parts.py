import numpy as np
import pytest
import timm
import torch

from keyout.encoders.backbones import Backbone, load_backbone
from keyout.encoders.checkpoints import fetch
from keyout.encoders.encoder import EncoderRequest
from keyout.finetune.augment import augment
from keyout.finetune.split import SplitBackbone
from keyout.finetune.targets import Targets, TuningHeads
from keyout.options import MethodOptions

TIMM = ["resnet18", "resnext26ts", "convnext_atto", "efficientnet_b0", "legacy_xception"]


def network(name, quick):
    if name in TIMM:
        model = timm.create_model(name, num_classes=0)
        return Backbone(model, 80, (0.5,) * 3, (0.2,) * 3).eval()
    name = quick["backbone"] if name == "vit" else name
    return load_backbone(fetch(name), EncoderRequest(name, 56))


@pytest.mark.parametrize("name", [*TIMM, "vit", "facebook/dinov2-small"])
def test_trunk_and_tail_give_the_whole_network_and_only_the_tail_learns(name, quick):
    backbone = network(name, quick)
    split = SplitBackbone(backbone, 1 if name == "vit" else 3, cache=True)
    pixels = torch.randint(256, (3, backbone.size, backbone.size, 3), dtype=torch.uint8)
    found = split.tail(split.trunk(pixels))
    assert split.has_trunk
    torch.testing.assert_close(found, backbone(pixels))

    found[:, 0].sum().backward()
    learning = {name for name, own in backbone.named_parameters() if own.grad is not None}
    assert learning == set(split.depths)
    assert 0 < len(learning) < len(list(backbone.parameters())) * 0.6
    assert min(split.depths.values()) == 0


def targets(classes, counts):
    none = np.zeros((len(classes), 0), np.float32)
    return Targets(("genus", "species"), counts, np.array(classes), none, none)


def loss(own, method=None, scaled=False, rows=slice(None)):
    heads = TuningHeads(own, 8, method or MethodOptions(), scaled)
    embeddings = torch.randn(len(own.classes), 8, generator=torch.Generator().manual_seed(0))
    labels = (torch.from_numpy(array[rows]) for array in (own.classes, own.flags, own.numbers))
    outputs = heads(embeddings[rows])
    return float(heads.loss(outputs, *labels).detach()), outputs


def test_a_missing_label_adds_no_loss_and_its_row_still_teaches_the_other_ranks():
    total, (genus, species, *_) = loss(targets([[0, 1], [1, -1]], (2, 6)))
    parts = [-genus.log_softmax(1)[[0, 1], [0, 1]].sum(), -species.log_softmax(1)[0, 1]]
    assert total == pytest.approx(sum(parts).item())
    scaled, _ = loss(targets([[0, 1], [1, -1]], (2, 6)), scaled=True)
    assert scaled == pytest.approx((0.5 * parts[0] + 1.5 * parts[1]).item())
    assert loss(targets([[0, 1], [-1, -1]], (2, 6)), MethodOptions(loss="focal"), rows=[1])[0] == 0


def test_augmentation_is_seeded_flips_about_half_and_keeps_the_hue():
    pixels = torch.zeros(200, 16, 16, 3, dtype=torch.uint8)
    pixels[:, :, :8, 0] = 200
    changed = augment(pixels, "full", seed=1)
    assert torch.equal(changed, augment(pixels, "full", seed=1))
    assert 70 < (changed[:, :, :8, 0].sum((1, 2)) < changed[:, :, 8:, 0].sum((1, 2))).sum() < 130
    torch.testing.assert_close(changed[..., 1], changed[..., 2])
