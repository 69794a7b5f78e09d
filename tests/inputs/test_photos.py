import io
from datetime import datetime

import numpy as np
import pytest
from PIL import Image, ImageFile

from keyout.media.drawings import draw_specimen, species_list
from keyout.media.photos import SUFFIXES, Photo, within
from keyout.media.sources import UnreadablePhoto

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


GRAINY = Image.blend(SCENE, Image.effect_noise(SCENE.size, 40).convert("RGB"), 0.3)
STYLES = [{}, {"progressive": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("lost", "added"),
    [
        (1, b""),
        (2, b""),
        (35, b""),
        (2, b"\xff\xd8\xff\xe0"),
        (2, b"\xff\x4f junk"),
        (2, b"\0" * 9),
    ],
)
def test_a_jpeg_with_a_bad_ending_is_read(style, lost, added):
    content = encoded(GRAINY, "JPEG", **style)
    assert abs(seen(content[:-lost] + added) - seen(content)).mean() < 1
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


def test_a_photo_that_really_is_grey_at_the_bottom_is_not_taken_for_cut_off():
    assert (seen(encoded(Image.new("RGB", (320, 200), "grey"), "JPEG")[:-2]) == 128).all()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("share", [0.4, 0.8])
def test_a_jpeg_that_lacks_much_is_reported(style, share):
    content = encoded(GRAINY, "JPEG", **style)
    with pytest.raises(UnreadablePhoto, match="cut off"):
        seen(content[: int(share * len(content))])


def test_a_jpeg_that_is_cut_off_at_a_restart_marker_is_reported():
    content = encoded(GRAINY, "JPEG", restart_marker_rows=1)
    with pytest.raises(UnreadablePhoto, match="cut off"):
        seen(content[: content.index(b"\xff\xd3")])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("marker", "segment"),
    [
        (0xE1, b"Exif\0\0nonsense"),
        (0xE1, b"Exif\0\0II*\0\xff\xff\xff\x7f"),
        (0xE1, b"Exif\0\0II*\0\x08\0\0\0\x01\0\x69\x87\x02\0\x02\0\0\0x\0\0\0\0\0\0\0"),
        (0xE0, b"JFIF"),
        (0xE2, b"ICC_PROFILE\0"),
        (0xE2, b"MPF\0nonsense"),
        (0xED, b"Photoshop 3.0\x008BIM\x03\xed"),
        (0xEE, b"Adobe"),
    ],
)
def test_a_jpeg_with_bad_metadata_is_read(marker, segment):
    content = encoded(SCENE, "JPEG")
    header = bytes([0xFF, marker]) + (len(segment) + 2).to_bytes(2)
    damaged = content[:2] + header + segment + content[2:]
    assert (seen(damaged) == seen(content)).all()
    assert Photo(damaged).capture().time is None


def test_a_malformed_tag_does_not_leave_a_photo_on_its_side():
    turned = b"\x12\x01\x03\0\x01\0\0\0\x06\0\0\0"
    text_for_a_number = b"\x1a\x01\x02\0\x02\0\0\0x\0\0\0"
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + turned + text_for_a_number + bytes(4)
    content = encoded(SCENE.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)
    assert abs(seen(content) - seen(SCENE)).mean() < 4


def test_a_png_with_bad_metadata_is_read_and_one_that_is_cut_off_is_not():
    content = encoded(SCENE, "PNG")
    assert (seen(content[:33] + b"\0\0\0\3tEXta\0b????" + content[33:]) == seen(content)).all()
    with pytest.raises(UnreadablePhoto, match="cut off"):
        seen(content[: len(content) // 2])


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
