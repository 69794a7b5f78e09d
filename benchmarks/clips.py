"""Make labelled video clips out of labelled sequences of photos."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import av
from PIL import Image


def encode_clip(
    photos: Iterable[Image.Image],
    path: Path,
    *,
    rate: int = 10,
    hold: int = 10,
    codec: str = "libx264",
    prepare: Callable[[av.VideoStream], object] = lambda stream: None,
    **muxer_options: str,
) -> Path:
    """Show each photo for `hold` frames, at `rate` frames a second and the first one's size.

    `prepare` may change the stream's settings before the first frame.
    """
    photos = iter(photos)
    first = next(photos)
    with av.open(path, "w", container_options=muxer_options) as container:
        stream = container.add_stream(codec, rate=rate)
        encoder = stream.codec_context
        encoder.width, encoder.height = first.width // 2 * 2, first.height // 2 * 2
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        prepare(stream)
        held = (photo for photo in chain([first], photos) for _ in range(hold))
        for number, photo in enumerate(held):
            frame = av.VideoFrame.from_image(photo.convert("RGB"))
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
