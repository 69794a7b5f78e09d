from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image

import keyout
from keyout.arrays import unit
from keyout.encoders.backbones import load_backbone
from keyout.encoders.checkpoints import fetch
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.text import TextSide
from keyout.explaining.eclip import grad_eclip
from keyout.heads.zero_shot import ANY, PromptFeatures, ZeroShotHead
from keyout.inputs.labels.prompts import Description, read_prompts
from tests import formats, tiny

SIGLIP = "google/siglip-base-patch16-224"
EXAMPLE = Path(__file__).parents[2] / "examples/wild-or-farmed.toml"


@pytest.fixture
def prompts(tmp_path):
    """In each genus, the first species stands for wild fish and the second for farmed ones."""
    rows = [
        (name.split()[0], ("wild", "farmed")[n % 2], trait, f"{trait} of {name.lower()}", "origin")
        for n, name in enumerate(tiny.SPECIES)
        for trait in ("colour", "shape")
    ]
    pl.DataFrame(
        rows, ["species", "class", "trait", "description", "column"], orient="row"
    ).write_csv(tmp_path / "p.csv")
    return tmp_path / "p.csv"


def farmed(table):
    origin = pl.Series(["wild", "farmed"] * (len(table) // 2))
    return table.select("image", species="genus", origin=origin)


@pytest.fixture
def meaningful(monkeypatch, clip):
    """Words mean nothing to a random network, so `colour of X` is made to mean a square of X."""
    backbone, real = load_backbone(fetch(clip), EncoderRequest(clip)), TextSide.__call__
    squares = np.stack(
        [np.asarray(tiny.square(name, np.random.default_rng(0))) for name in tiny.SPECIES]
    )
    looks = backbone(torch.from_numpy(squares)).detach().numpy()
    meanings = {
        f"colour of {name.lower()}": own for name, own in zip(tiny.SPECIES, looks, strict=True)
    }

    def embed(self, texts):
        shape = real(self, ["shape" if own.startswith("shape") else own for own in texts])
        return np.array([meanings.get(text, own) for text, own in zip(texts, shape, strict=True)])

    monkeypatch.setattr(TextSide, "__call__", embed)
    monkeypatch.setattr(TextSide, "scale", 100.0)


def test_both_forms_of_file_say_the_same(tmp_path):
    found = read_prompts(EXAMPLE)
    assert (len(found.descriptions), found.column) == (16, "origin")
    rows = [(own.species, own.label, own.trait, own.text, "origin") for own in found.descriptions]
    pl.DataFrame(
        rows, ["Species", "Class", "Trait", "Description", "column"], orient="row"
    ).write_csv(tmp_path / "p.csv", separator=";")
    assert read_prompts(tmp_path / "p.csv") == found
    (tmp_path / "p.toml").write_text('cat = "a cat"\n[dog]\nears = ["long", "limp"]')
    assert read_prompts(tmp_path / "p.toml").descriptions[::2] == (
        Description("cat", "appearance", "a cat"),
        Description("dog", "ears", "limp"),
    )


@pytest.mark.usefixtures("meaningful")
def test_words_alone_make_a_model_with_no_promise_until_it_is_calibrated(
    run, prompts, clip, squares, new_squares, tmp_path
):
    path = tmp_path / "zero.keyout"
    assert (
        "carry no promise" in run("train", "--prompts", prompts, "--backbone", clip, "-o", path).out
    )
    figures = keyout.evaluate(path, farmed(new_squares))
    assert min(figures["accuracy"].values()) > 0.9
    assert not figures["promise"]["origin"]["made"]
    assert list(figures["by"]["values"]) == ["Caerula", "Rubra", "Viridia"]

    calibrated = keyout.calibrate(path, farmed(squares))
    assert calibrated.estimate["promise"]["origin"]["made"]
    assert not any("no promise" in line for line in calibrated.estimate["warnings"])
    assert (
        calibrated.identify(new_squares)["origin"] == farmed(new_squares)["origin"]
    ).mean() > 0.8


@pytest.mark.usefixtures("meaningful")
@pytest.mark.parametrize("head", ["linear", "forest", "descriptions"])
def test_descriptions_join_any_head_and_explain_its_answers(
    head, prompts, clip, squares, new_squares, tmp_path
):
    model = keyout.train(
        farmed(squares), traits="origin", prompts=prompts, backbone=clip, head=head, folds=2
    )
    assert [own["accuracy"]["origin"] > 0.9 for own in model.estimate["by"]["values"].values()] == [
        True
    ] * 3
    model.save(tmp_path / "m.keyout")
    options = {
        "drop": "colour",
        "reword": "Rubra:wild:colour=colour of caerula caerulea",
        "text": "red, square",
        "backbone": clip,
    }
    (found,) = keyout.explain(
        tmp_path / "m.keyout", new_squares["image"][0], output=tmp_path / "e.html", **options
    )
    assert found.contest == ("wild", "farmed")
    assert found.shares["colour"] > 3 * abs(found.shares["shape"])
    assert [own.after < own.before - 0.05 for own in found.what_ifs] == [True, True]
    assert len(found.text_maps) == len(found.eclip_maps) == 5
    assert len(list((tmp_path / "e-maps").iterdir())) == len(found.maps) + 10


@pytest.mark.usefixtures("meaningful")
def test_the_audit_finds_a_specimen_that_looks_as_the_other_class_is_described(
    prompts, clip, tmp_path
):
    table = farmed(tiny.squares(tmp_path / "photos", 420))  # fewer leave the head unsure of all
    table[1, "origin"] = "wild"
    found = keyout.audit(table, traits="origin", prompts=prompts, backbone=clip, folds=3)
    (own,) = found.filter(pl.col("evidence").str.contains("fit the description")).iter_rows(
        named=True
    )
    assert own["image"] == table["image"][1]
    assert "farmed: colour" in own["evidence"]


def test_a_training_photo_is_left_out_of_its_class_mean_with_its_whole_specimen():
    raw = unit(np.random.default_rng(0).normal(size=(40, 200))).repeat(3, axis=0).astype(np.float32)
    specimens, classes = np.arange(120) // 3, np.arange(120) // 60
    zero_shot = ZeroShotHead(0, raw[:1], np.array([0]), np.array([ANY]), 2, 1.0)
    joined, training = PromptFeatures.fit(zero_shot, raw, classes, specimens)

    def advantage(x):  # of its own class's mean over the other's, where labels are noise
        return np.mean((x[:, -2] - x[:, -1]) * (1 - 2 * classes))

    assert abs(advantage(training)) < advantage(joined(raw)) / 5


def test_faults_in_the_words_are_named(prompts, clip, quick, squares, small_model, tmp_path):
    def train(text, backbone=clip):
        (tmp_path / "p.toml").write_text(f'"Rubra aurantia" = "orange"\n{text}')
        keyout.train(squares, prompts=tmp_path / "p.toml", backbone=backbone)

    with pytest.raises(
        keyout.KeyoutError,
        match=r"'Rubra rubar', which is no species.*mean 'Rubra rubra'",
    ):
        train('"Rubra rubar" = "red"')
    with pytest.raises(keyout.KeyoutError, match=r"is 92 tokens long, and \w+ reads 77"):
        train(f'"Rubra rubra" = "{"red " * 30}"')
    with pytest.raises(keyout.KeyoutError, match="no text side"):
        train('"Rubra rubra" = "red"', quick["backbone"])
    with pytest.raises(keyout.KeyoutError, match="--text needs a text side"):
        keyout.explain(small_model, squares["image"][0], text="red")


def heat(query, keys, values, finish, text):
    """The formula, written out. `finish` takes what is gathered to the embedding."""
    gathered = (
        (torch.softmax(keys @ query / len(query) ** 0.5, 0) @ values).detach().requires_grad_()
    )
    (w,) = torch.autograd.grad(torch.cosine_similarity(finish(gathered), text, dim=0), gathered)
    patches = slice(len(keys) - int(len(keys) ** 0.5) ** 2, None)
    s = torch.cosine_similarity(query[None], keys[patches])
    return (
        torch.relu((s - s.min()) / (s.max() - s.min()) * (values[patches] * w).sum(1))
        .detach()
        .numpy()
    )


def directly(name, model, pixels, text):
    if name == SIGLIP:
        tower = model.vision_model
        tokens, head = tower(pixel_values=pixels).last_hidden_state[0], tower.head
        (wq, wk, wv), (bq, bk, bv) = (
            head.attention.in_proj_weight.chunk(3),
            head.attention.in_proj_bias.chunk(3),
        )

        def finish(gathered):
            x = head.attention.out_proj(gathered)
            return x + head.mlp(head.layernorm(x))

        return heat(
            wq @ head.probe[0, 0] + bq, tokens @ wk.T + bk, tokens @ wv.T + bv, finish, text
        )
    tower = model.vision_model
    before, last = (
        tower(pixel_values=pixels, output_hidden_states=True).hidden_states[-2][0],
        tower.encoder.layers[-1],
    )
    tokens, attention = last.layer_norm1(before), last.self_attn

    def finish(gathered):
        x = before[0] + attention.out_proj(gathered)
        return model.visual_projection(tower.post_layernorm(x + last.mlp(last.layer_norm2(x))))

    return heat(
        attention.q_proj(tokens[0]),
        attention.k_proj(tokens),
        attention.v_proj(tokens),
        finish,
        text,
    )


@pytest.mark.parametrize("name", ["clip", SIGLIP])
def test_grad_eclip_is_its_formula_and_changes_with_the_text(name, clip, tmp_path):
    checkpoint = fetch(clip if name == "clip" else name, text=True)
    side, backbone = TextSide(checkpoint), load_backbone(checkpoint, EncoderRequest(name))
    photo = Image.open(formats.photo(tmp_path / "a.png")).resize((backbone.size,) * 2)
    texts = side(["the colour red", "the colour blue"])
    maps = grad_eclip(backbone, photo, texts)
    pixels = (
        torch.from_numpy(np.array(photo)).permute(2, 0, 1)[None] - backbone.mean
    ) / backbone.spread
    for found, text in zip(maps, texts, strict=True):
        expected = directly(name, side.model, pixels, torch.from_numpy(text))
        np.testing.assert_allclose(found.ravel(), expected, atol=1e-3 * expected.max())
    assert not np.allclose(maps[0], maps[1], atol=0.05 * maps.max())
    if name == SIGLIP:
        left = maps[:, :, :7].sum(axis=(1, 2)) / maps.sum(axis=(1, 2))
        assert left[0] > left[1]


def test_open_clip_s_files_load_with_both_sides(squares, tmp_path):
    folder = tiny.save_open_clip(tmp_path)
    model = keyout.train(squares, backbone=folder, folds=2)
    assert model.estimate["accuracy"]["species"] > 0.9
    (found,) = keyout.explain(model, squares["image"][0], text="a red square", backbone=folder)
    assert found.eclip_maps["a red square"].shape == (4, 4)
    with pytest.raises(keyout.KeyoutError, match="22 tokens long"):
        TextSide(fetch(folder))(["red " * 20])


def test_photos_of_one_species_get_that_species_descriptions_alone(prompts, clip, squares):
    table = farmed(squares).filter(species="Rubra")
    model = keyout.train(table, traits="origin", prompts=prompts, backbone=clip, folds=2)
    assert {own.species for own in model.bundle.prompts.descriptions} == {"Rubra"}
