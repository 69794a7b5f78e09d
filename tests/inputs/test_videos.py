"""Video clips: which frames are taken, how they look, and what a bad file gives."""

import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks.clips import encode_clip
from keyout.inputs.captures import captures_of
from keyout.inputs.frames import frames_of, is_clip
from keyout.inputs.readers import read
from keyout.inputs.readers.paths import download_name
from keyout.inputs.sample import Sample
from keyout.media import decoding, download, videos
from keyout.media.photos import Photo
from keyout.media.sources import Absent, Crop, Member, path_of
from keyout.options import InputOptions
from tests.formats import camtrap

SCENE = Image.fromarray(np.random.default_rng(0).integers(70, 130, (9, 16, 3), np.uint8)).resize(
    (160, 90)
)


def scenes(count, present=range(0)):
    """In the `present` frames a red square walks across, two pixels a frame."""
    for number in range(count):
        scene = SCENE.copy()
        if number in present:
            left = 2 * (number - present.start)
            ImageDraw.Draw(scene).rectangle((left, 10, left + 19, 29), (255, 60, 60))
        yield scene


def clip(path, count=60, present=range(60), **options):
    return encode_clip(scenes(count, present), path, hold=1, **options)


def frames(file, store=None):
    file = str(file) if hasattr(file, "suffix") else file
    [found] = frames_of([Sample(file, "clip")], store)
    return found


def pixels(source):
    return np.asarray(Photo(source).pixels(lambda size: size)).astype(int)


def square(source):
    """The middle of the red square, as x and y; None if there is none."""
    shown = pixels(source)
    ys, xs = np.nonzero(shown[..., 0] - shown[..., 1] > 120)
    return (xs.mean(), ys.mean()) if len(xs) > 20 else None


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    """Call it to start as a new process would."""

    def forget():
        monkeypatch.setattr(videos, "_recent", videos._RecentFrames())

    forget()
    return forget


@pytest.fixture
def packets(monkeypatch):
    """Those that were sent to a decoder."""
    sent, send = [], decoding._sent
    monkeypatch.setattr(
        decoding, "_sent", lambda stream, own: (own and sent.append(own.pts)) or send(stream, own)
    )
    return sent


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.MOV", "libx265"),
        ("a.avi", "mjpeg"),
        ("a.avi", "mpeg4"),
        ("a.mts", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.wmv", "wmv2"),
        ("a.webm", "libvpx"),
    ],
)
def test_each_frame_shows_its_own_second_in_any_process(tmp_path, forget, name, codec):
    found = frames(clip(tmp_path / name, codec=codec, rate=25))
    assert len(found) == 10
    assert [own.second for own in found] == sorted({own.second for own in found})
    for own in found:
        assert square(own.source)[0] == pytest.approx(2 * 25 * own.second + 9.5, abs=1.5)
    first = [pixels(own.source) for own in found]
    forget()
    again = [pixels(own.source) for own in pickle.loads(pickle.dumps(found))]
    assert np.array_equal(first, again)
    assert is_clip(Sample((tmp_path / name).read_bytes(), "bytes"))


def test_frames_crowd_where_something_moves_and_a_few_are_quiet(tmp_path):
    found = frames(clip(tmp_path / "a.mp4", 600, range(410, 470)))
    assert 5 <= sum(square(own.source) is not None for own in found) <= 7


def test_an_animal_that_leaves_in_the_first_second_is_seen_more_than_once(tmp_path):
    found = frames(clip(tmp_path / "a.mp4", 600, range(8)))
    assert sum(square(own.source) is not None for own in found) >= 3


@pytest.mark.parametrize("setting", ["open-gop=1", "intra-refresh=1"])
def test_key_frames_that_lean_on_their_neighbours_lose_nothing(tmp_path, setting):
    def configure(stream):
        stream.codec_context.options = {"x264-params": f"keyint=12:scenecut=0:{setting}"}

    found = frames(clip(tmp_path / "a.mp4", 400, range(200, 260), rate=25, prepare=configure))
    assert sum(square(own.source) is not None for own in found) >= 4


def test_a_change_of_exposure_is_no_movement(tmp_path):
    lit = (
        scene.point(lambda level, n=n: level * (0.5 + n / 200 if n < 100 else 1))
        for n, scene in enumerate(scenes(300, range(200, 250)))
    )
    found = frames(encode_clip(lit, tmp_path / "a.mp4", hold=1))
    assert sum(square(own.source) is not None for own in found) >= 4


@pytest.mark.parametrize(("rate", "hold"), [(1, 1), (30, 1), (10, 10)])
def test_every_photo_of_a_short_encoded_sequence_is_taken(tmp_path, rate, hold):
    photos = list(scenes(70, range(70)))[::10]
    found = frames(encode_clip(photos, tmp_path / "a.mp4", rate=rate, hold=hold))
    assert {round(square(own.source)[0] / 20 - 0.5) for own in found} == set(range(7))


def test_a_long_video_gives_a_bounded_number_of_frames_and_finds_a_short_visit(tmp_path):
    path = clip(tmp_path / "a.avi", 3600, range(2000, 2010), rate=1, codec="mpeg4")
    found = frames(path)
    assert len(found) == 40
    assert sum(square(own.source) is not None for own in found) >= 3


def test_key_frames_alone_are_decoded_where_they_are_enough_and_only_once(tmp_path, packets):
    path = clip(tmp_path / "a.mp4", 400, prepare=lambda s: setattr(s.codec_context, "gop_size", 10))
    for own in frames(path):
        pixels(own.source), pixels(Crop(own.file, (0.1, 0.1, 0.5, 0.5)))
    assert len(packets) == len(set(packets)) <= 60


def test_a_second_run_knows_its_frames_without_decoding(tmp_path, forget, packets):
    class Store(dict):
        put = dict.__setitem__

    store = Store()
    first = [Photo(own.source).digest for own in frames(clip(tmp_path / "a.mp4"), store)]
    forget(), packets.clear()
    renamed = shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    assert [Photo(own.source).digest for own in frames(renamed, store)] == first
    assert len(set(first)) == 10
    assert not packets


@pytest.mark.parametrize(
    ("degrees", "mirrored", "turn"),
    [(90, False, "ROTATE_90"), (-90, False, "ROTATE_270"), (0, True, "FLIP_LEFT_RIGHT")],
)
def test_a_frame_is_turned_as_a_player_turns_it(tmp_path, degrees, mirrored, turn):
    path = clip(tmp_path / "a.mp4", 1, prepare=lambda s: s.set_display_rotation(degrees, mirrored))
    upright = next(scenes(1, range(1))).transpose(Image.Transpose[turn])
    assert square(frames(path)[0].source) == pytest.approx(square(upright), abs=1)


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    [frame] = frames(clip(tmp_path / "a.mp4", 1, prepare=widen))
    assert Photo(frame.source).size == (240, 90)


@pytest.mark.parametrize(
    ("tags", "iso"),
    [
        ({"creation_time": "2024-05-01T03:04:05Z"}, "2024-05-01T03:04:05"),
        (
            {"creation_time": "2024-05-01T03:04:05Z", "com.android.version": "14"},
            "2024-05-01T03:04:05+00:00",
        ),
        (
            {"com.apple.quicktime.creationdate": "2024-05-01T05:04:05+0200"},
            "2024-05-01T05:04:05+02:00",
        ),
        ({"creation_time": "1970-01-01T00:00:07Z"}, None),
    ],
)
def test_a_clip_and_its_frames_have_the_time_and_place_of_the_recording(tmp_path, tags, iso):
    def tag(stream):
        stream.container.metadata.update(tags, location="+55.5000-003.2500/")

    path = clip(tmp_path / "a.mp4", 3, prepare=tag, movflags="use_metadata_tags")
    [capture] = captures_of(read(str(path), InputOptions()), None)
    assert (capture.iso, capture.latitude, capture.longitude) == (iso, 55.5, -3.25)
    assert Photo(frames(path)[-1].source).capture() == capture


@pytest.mark.parametrize(
    ("name", "options"), [("a.avi", {"codec": "mjpeg"}), ("a.mp4", {"movflags": "faststart"})]
)
def test_a_clip_that_is_cut_off_is_read_as_far_as_it_goes(tmp_path, name, options):
    content = clip(tmp_path / name, **options).read_bytes()
    found = frames(content[: len(content) * 4 // 5])
    assert 1 < found[-1].second < 5.5
    assert all(square(own.source) for own in found)


def test_a_broken_clip_gives_its_reason_and_the_others_go_on(tmp_path):
    whole = clip(tmp_path / "whole.mp4").read_bytes()
    for name, content in {"empty": b"", "text": b"hello" * 99, "cut": whole[:2000]}.items():
        (tmp_path / f"{name}.mp4").write_bytes(content)
    names = ["empty.mp4", "text.mp4", "cut.mp4", "gone.mp4", "whole.mp4", "photo.jpg"]
    samples = [Sample(str(tmp_path / name), name) for name in names]
    *broken, good, photo = frames_of(samples)
    unknown = Absent("not a video in a known format, or cut off before its index")
    reasons = [Absent("the file is empty"), unknown, unknown, Absent("file not found")]
    assert [own.file for [own] in broken] == reasons
    assert (len(good), photo) == (10, samples[-1:])


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{folder}/other.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_named_as_a_clip_opens_no_other_file(tmp_path, text):
    clip(tmp_path / "other.ts")
    (tmp_path / "a.mp4").write_text(text.format(folder=tmp_path))
    [frame] = frames(tmp_path / "a.mp4")
    assert frame.file.problem.startswith("not a video")


def test_a_clip_is_a_row_of_a_folder_a_zip_a_table_or_bytes(tmp_path):
    (tmp_path / "card/fox").mkdir(parents=True)
    path = clip(tmp_path / "card/fox/a.MP4")
    (tmp_path / "t.csv").write_text("image,label\ncard/fox/a.MP4,fox\n")
    with zipfile.ZipFile(tmp_path / "card.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "fox/a.MP4")
    given = [tmp_path / "card", tmp_path / "t.csv", tmp_path / "card.zip", path, path.read_bytes()]
    found = list(frames_of(read(given, InputOptions()).samples))
    assert len(found) == 5
    assert len({tuple(Photo(own.source).digest for own in each) for each in found}) == 1
    assert path_of(found[0][3].source) == str(path)
    assert isinstance(found[2][0].file.video, Member)


def test_a_clip_in_a_camtrap_package_takes_the_label_of_its_event(tmp_path):
    media = camtrap(tmp_path) / "media.csv"
    media.write_text(media.read_text().replace("v.wav,audio/wav", "v.mp4,video/mp4"))
    clip(tmp_path / "v.mp4")
    dataset = read(tmp_path, InputOptions())
    assert (dataset.lineages[-1][-1], dataset.samples[-1].observation) == ("Vulpes vulpes", "e1")
    assert len(list(frames_of(dataset.samples))[-1]) == 10


def test_a_detector_s_box_is_cut_from_the_frame_that_it_was_found_in(tmp_path):
    clip(tmp_path / "a.mp4")
    boxes = [
        {"category": "1", "conf": 0.9, "bbox": [n / 80, 1 / 9, 1 / 8, 2 / 9], "frame_number": n}
        for n in (7, 53)
    ]
    found = {"images": [{"file": "a.mp4", "frame_rate": 10, "detections": boxes}]}
    (tmp_path / "md.json").write_text(json.dumps(found))
    [first], [last] = frames_of(read(tmp_path / "md.json", InputOptions()).samples)
    assert (first.second, last.second) == (0.7, 5.3)
    assert all(pixels(own.source)[..., 0].mean() > 200 for own in (first, last))


def test_the_video_of_a_live_photo_is_passed_over(tmp_path):
    def tag(stream):
        stream.container.metadata["com.apple.quicktime.content.identifier"] = "A1"

    clip(tmp_path / "1.MOV", 2, prepare=tag, movflags="use_metadata_tags")
    clip(tmp_path / "2.MOV", 2)
    SCENE.save(tmp_path / "1.JPG"), SCENE.save(tmp_path / "2.JPG")
    names = [image[-5:] for image in read(tmp_path, InputOptions()).images]
    assert names == ["1.JPG", "2.JPG", "2.MOV"]


def test_a_downloaded_clip_keeps_its_ending_and_is_not_shrunk_to_a_photo(tmp_path):
    content = clip(tmp_path / "a.mp4", 3).read_bytes()
    assert download._shrunk(content, 32) == content
    assert download_name("https://example.org/a.MP4?size=large").endswith(".mp4")


def test_a_whole_clip_is_shown_by_a_frame_with_the_animal_in_it(tmp_path):
    assert square(str(clip(tmp_path / "a.mp4", 100, range(60, 70))))


def test_photos_alone_never_load_the_video_library():
    script = (
        "import sys, keyout.inputs.frames as f, keyout.inputs.readers;"
        "list(f.frames_of([f.Sample('a.jpg', 'a')])); assert 'av' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
