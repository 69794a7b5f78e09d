import io
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from keyout.data.photos import SUFFIXES, Photo, within
from keyout.data.sources import UnreadablePhoto
from keyout.data.synthetic import draw_specimen, species_list

SCENE = draw_specimen(species_list()[0], np.random.default_rng(0)).resize((320, 200))


def encoded(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def seen(source, limit=80):
    return np.asarray(Photo(source).pixels(within(limit))).astype(int)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP"])
def test_a_photo_stored_sideways_is_seen_upright(format, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(SCENE.transpose(Image.Transpose[stored]), format, exif=exif)
    assert abs(seen(content) - seen(SCENE)).mean() < 4


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        ("JPEG", "CMYK"),
        ("PNG", "P"),
        ("PNG", "RGBA"),
        ("AVIF", "RGB"),
        ("HEIF", "RGB"),
        ("BMP", "RGB"),
    ],
)
def test_every_format_gives_the_same_picture(format, mode):
    seen(encoded(SCENE, "PNG"))  # the first use registers the HEIF plugin, which writes too
    assert abs(seen(encoded(SCENE.convert(mode), format)) - seen(SCENE)).mean() < 6


def test_sixteen_bits_are_scaled_and_not_clipped():
    deep = Image.fromarray(np.array([[0, 128 * 257, 65535]], np.uint16))
    assert seen(encoded(deep, "PNG"))[0, :, 0].tolist() == [0, 128, 255]


def test_what_is_transparent_is_white():
    assert (seen(encoded(Image.new("RGBA", (4, 4), (255, 0, 0, 0)), "PNG")) == 255).all()


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "empty"), (b"<html>", "known format"), (encoded(SCENE, "JPEG")[:2000], "cut off")],
    ids=["empty", "text", "truncated"],
)
def test_a_broken_file_says_what_is_wrong(content, reason):
    with pytest.raises(UnreadablePhoto, match=reason):
        seen(content)


def test_the_camera_time_and_place_come_from_exif():
    exif = Image.Exif()
    exif[0x0110] = "Trap 3"
    exif[0x8769] = {0x9003: "2024:03:04 05:06:07"}
    exif[0x8825] = {1: "S", 2: (12.0, 30.0, 0.0), 3: "E", 4: (130.0, 45.0, 0.0)}
    capture = Photo(encoded(SCENE, "JPEG", exif=exif)).capture()
    assert (capture.camera, capture.time) == ("Trap 3", datetime(2024, 3, 4, 5, 6, 7))
    assert (capture.latitude, capture.longitude) == (-12.5, 130.75)


def test_real_files_of_every_kind_decode(real_data):
    files = (path for path in (real_data / "files").iterdir() if path.suffix.lower() in SUFFIXES)
    pictures = {path.name: seen(str(path)) for path in files}
    assert all(picture.shape[2] == 3 and picture.std() > 5 for picture in pictures.values())
    for turn in "2368":
        difference = pictures[f"same-photo-exif-{turn}.jpg"] - pictures["same-photo-exif-1.jpg"]
        assert abs(difference).mean() < 4
