"""Decode chosen frames of a video, and as few others as that takes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from PIL import Image

from keyout.arrays import Bools, Floats, Ints
from keyout.media.sources import File, UnreadablePhoto, explained, open_stream

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

# FFmpeg also knows playlists and scripts, which would have it open the files and links they name.
_CONTAINERS = {
    "format_whitelist": "mov,avi,asf,matroska,mpegts,mpeg,flv,ogg",
    "protocol_whitelist": "none",
}
_LIMITS = {"max_pixels": str(8192 * 8192)}
_PROGRESSIVE = (0, 1)
"""FFmpeg's field orders "unknown" and "progressive"."""
_USUAL_RATE = 25
"""Frames a second, as FFmpeg assumes where a file doesn't say."""
_QUALITY = 95
"""Of the JPEG that a frame is kept as: it loses far less than the video's own coding did."""


@dataclass(frozen=True)
class Timeline:
    """A video's frames, numbered in the order in which the file stores them.

    Attributes:
        seconds: [n], when each is shown; NaN for one that never is, or is cut off.
        key: [n], whether it can be decoded alone. Any other needs those since the last key frame.
    """

    seconds: Floats
    key: Bools

    @property
    def groups(self) -> list[Ints]:
        """The numbers of each key frame and of those that depend on it."""
        return np.split(np.arange(len(self.key)), np.flatnonzero(self.key[1:]) + 1)


def read_timeline(file: File) -> Timeline:
    """Without decoding anything."""
    with _opened(file) as (container, stream):
        packets = (
            (own.pts, own.dts, own.is_keyframe, own.is_discard or own.is_corrupt)
            for own in _packets(container, stream)
        )
        shown, stored, key, hidden = np.fromiter(packets, (np.float64, 4)).T
        rate = _rate(stream)
        stamps = stored if np.isnan(shown).any() and not np.isnan(stored).any() else shown
        seconds = stamps * float(stream.time_base or np.nan)
    if np.isnan(seconds).all():
        seconds = np.arange(len(seconds)) / rate
    seconds[hidden > 0] = np.nan
    if np.isnan(seconds).all():
        raise UnreadablePhoto("cut off: the video ends before its first frame")
    return Timeline(seconds - np.nanmin(seconds), key > 0)


def frame_rate(file: File) -> float:
    """Frames a second. May raise `UnreadablePhoto`."""
    with explained(), _opened(file) as (_, stream):
        return _rate(stream)


def read_tags(file: File) -> dict[str, str]:
    """What the video says of itself, by names in lower case."""
    with _opened(file) as (container, stream):
        tags = stream.metadata | container.metadata
    return {name.lower(): value for name, value in tags.items()}


@dataclass(frozen=True)
class Decoded:
    """One frame as the file stores it, with what it takes to show it as a player does.

    Attributes:
        aspect: A pixel's width over its height.
        matrix: a, b, c and d of the display matrix, which shows (x, y) at (ax + cy, bx + dy).
    """

    number: int
    frame: "VideoFrame"
    aspect: float
    matrix: tuple[int, ...]

    def grey(self, width: int, height: int) -> Ints:
        """[height, width], not turned."""
        small = self.frame.reformat(width, height, "gray", interpolation="AREA")
        return small.to_ndarray().astype(np.uint8)

    def jpeg(self) -> bytes:
        """At full size, upright, with square pixels."""
        width = round(self.frame.width * max(self.aspect, 1))
        height = round(self.frame.height / min(self.aspect, 1))
        image = self.frame.to_image(width=width, height=height, interpolation="BICUBIC")
        across, b, c, down = self.matrix
        if abs(b) > abs(across):
            image, across, down = image.transpose(Image.Transpose.TRANSPOSE), c, b
        if across < 0:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if down < 0:
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        image.save(stream := io.BytesIO(), "JPEG", quality=_QUALITY)
        return stream.getvalue()


def decode(file: File, timeline: Timeline, numbers: Ints) -> Iterator[Decoded]:
    """The frames with these `numbers`, but for those that are too damaged."""
    missing = set(numbers.tolist())
    for decoded in _decode(file, timeline, frozenset(missing)):
        missing.discard(decoded.number)
        yield decoded
    if missing:  # some streams renew the picture bit by bit, and their key frames need a run-up
        key = timeline.key.copy()
        key[[own[0] for own in timeline.groups if missing.intersection(own.tolist())]] = False
        yield from _decode(file, Timeline(timeline.seconds, key), frozenset(missing))


def _decode(file: File, timeline: Timeline, wanted: frozenset[int]) -> Iterator[Decoded]:
    with _opened(file) as (container, stream):
        aspect = float(stream.sample_aspect_ratio or 1)
        aspect = aspect if 1 / 4 <= aspect <= 4 else 1  # anything else is a damaged header
        matrix: tuple[int, ...] = ()
        for frame in _frames(container, stream, timeline, wanted):
            matrix = matrix or _display_matrix(frame)
            if frame.pts is not None and frame.pts in wanted:
                yield Decoded(frame.pts, frame, aspect, matrix)


def _frames(
    container: "InputContainer", stream: "VideoStream", timeline: Timeline, wanted: frozenset[int]
) -> Iterator["VideoFrame"]:
    """Each group is decoded up to its last wanted frame. A frame's `pts` is its number."""
    decoder = stream.codec_context
    decoder.options = dict(_LIMITS)
    decoder.thread_count = 1  # on a damaged HEVC clip, several can wait for each other for ever
    second_field = decoder.field_order not in _PROGRESSIVE  # which may be stored apart
    needed = np.zeros(len(timeline.key) + 1, bool)
    for group in timeline.groups:
        if own := wanted.intersection(group.tolist()):
            needed[group[0] : min(max(own) + second_field, group[-1]) + 1] = True
    for number, packet in zip(range(max(wanted) + 2), _packets(container, stream), strict=False):
        if not needed[number]:
            continue
        packet.pts = packet.dts = number
        is_shown = number in wanted or (second_field and number - 1 in wanted)
        decoder.skip_frame = "DEFAULT" if is_shown else "NONREF"
        yield from _sent(stream, packet)
        if not needed[number + 1]:
            yield from _sent(stream, None)
            decoder.flush_buffers()


def _sent(stream: "VideoStream", packet: "Packet[VideoStream] | None") -> list["VideoFrame"]:
    """The frames that a packet lets out. None lets out all that the decoder still holds."""
    import av

    with suppress(av.FFmpegError):
        return stream.codec_context.decode(packet)
    return []


def _packets(container: "InputContainer", stream: "VideoStream") -> Iterator["Packet[VideoStream]"]:
    """As far as the file goes."""
    import av

    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(stream) if packet.size)


def _rate(stream: "VideoStream") -> float:
    return float(stream.guessed_rate or _USUAL_RATE)


def _display_matrix(frame: "VideoFrame") -> tuple[int, ...]:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1, 0, 0, 1
    return tuple(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].ravel().tolist())


@contextmanager
def _opened(file: File) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    import av

    with open_stream(file) as content:
        try:
            container = av.open(
                content, "r", options=_LIMITS, container_options=_CONTAINERS, io_open=_refuse
            )
        except av.FFmpegError as error:
            raise UnreadablePhoto(
                "not a video in a known format, or cut off before its index"
            ) from error
        with container:
            covers = av.stream.Disposition.attached_pic
            streams = [own for own in container.streams.video if not own.disposition & covers]
            if not streams:
                raise UnreadablePhoto("the file holds no video")
            if not streams[0].codec_context:
                raise UnreadablePhoto("the video's codec is not known: convert it to H.264")
            yield container, streams[0]


def _refuse(*_: object) -> NoReturn:
    raise UnreadablePhoto("the video refers to another file")
