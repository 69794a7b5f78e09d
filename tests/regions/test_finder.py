"""The finder that ships, from pixels to boxes, on drawn animals in a drawn scene."""

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.store import get_encoder
from keyout.media.drawings import draw_specimen, species_list
from keyout.regions.graphs import compile_finder
from keyout.regions.maps import SIZE
from keyout.regions.weights import FinderWeights


@pytest.fixture(scope="module")
def finder():
    return compile_finder(FinderWeights.load())


def frame(second, animal_at=None):
    """Rough ground under a camera's info bar, whose clock runs."""
    rng = np.random.default_rng(0)
    ground = sum(
        np.asarray(Image.fromarray(rng.normal(0, 14, (n, n)).astype("f4")).resize(SIZE))
        for n in (5, 20, 80, 200)
    )
    ground += np.random.default_rng(second).normal(0, 2, ground.shape)
    image = Image.fromarray((ground[..., None] + (100, 110, 80)).clip(0, 255).astype(np.uint8))
    if animal_at:
        fish = draw_specimen(species_list()[3], np.random.default_rng(0)).resize((90, 90))
        saturation = fish.convert("HSV").getchannel("S").point(lambda level: 255 * (level > 90))
        image.paste(fish, (animal_at[0] - 45, animal_at[1] - 45), saturation)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, SIZE[0], 16), "black")
    pen.text((4, 2), f"2024-05-01  06:12:{7 * second:02}   M {second}/3   12 C", "white")
    return image


def detect(finder, *frames):
    return finder.detect(np.stack([finder.encoder(image) for image in frames]))


def test_it_follows_an_animal_through_a_burst_and_sees_it_leave(finder):
    places = (90, 180), (250, 150)
    found = detect(finder, frame(1, places[0]), frame(2, places[1]), frame(3))
    assert found.presence[:2].min() > 3 * found.presence[2]  # a drawing is never sure
    for box, place in zip(found.boxes[:, 0], places, strict=False):
        assert np.allclose((box[:2] + box[2:] / 2) * SIZE, place, atol=20)
        assert (box[2:] * SIZE < 120).all()


def test_a_running_clock_and_a_flash_are_no_animal(finder):
    flashed = ImageEnhance.Brightness(frame(2)).enhance(1.7)
    assert detect(finder, frame(1), flashed, frame(3)).presence.max() < 0.2


def test_its_large_matrices_are_the_default_encoders(finder):
    def integers(graph):
        tensors = onnx.load_from_string(graph).graph.initializer
        return {tensor.raw_data for tensor in tensors if tensor.data_type == tensor.INT8}

    own = integers(finder.map_graph)
    assert sum(map(len, own)) > 0.85 * len(finder.map_graph)
    assert own <= integers(get_encoder(EncoderRequest(DEFAULT_BACKBONE)).graph)
