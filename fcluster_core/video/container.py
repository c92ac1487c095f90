"""Opening a video's file, and choosing among its streams."""

import re
from typing import IO, Any

import av
from av.container import InputContainer
from av.stream import Disposition

from fcluster_core.errors import VideoError

MAX_SIDE_PX = 8192
_PICTURES = Disposition.still_image | Disposition.timed_thumbnails
STILL_FORMATS = ("image2", "ico")
STILL_BRANDS = ("avif", "heic", "heix", "mif1")
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
"""PyAV 18, the last for Python 3.11, refuses a file whose tags are not UTF-8 without this option.
PyAV 19 accepts such tags, and no longer has the option."""


class _Nameless:
    """A file without its name, so that FFmpeg judges it by content and not by extension."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


def open_container(file: IO[bytes]) -> InputContainer:
    """The file's streams, or a VideoError with the cause."""
    if not file.read(1):
        raise VideoError("it is empty")
    file.seek(0)
    try:
        return av.open(
            _Nameless(file),
            "r",
            container_options={
                # No protocol is allowed, so a playlist or script cannot open another file or URL.
                "protocol_whitelist": "none",
                # AVI is then read by its index. Otherwise a hole would shift all later times.
                "fflags": "+sortdts",
            },
            options={"max_pixels": str(MAX_SIDE_PX**2)},  # of the frames decoded while probing
            **_LENIENT_TAGS,
        )
    except av.FFmpegError as error:
        raise VideoError(
            f"it is not a video, or its index is missing (FFmpeg: {error.strerror})"
        ) from error


def main_stream(container: InputContainer) -> av.VideoStream:
    """The largest moving picture. The others are proxies, posters or thumbnails."""
    streams = [s for s in container.streams.video if Disposition.attached_pic not in s.disposition]
    if not streams:
        cover = ", only a cover picture" if container.streams.video else ""
        raise VideoError(f"it has no video stream{cover}")
    name, brand = container.format.name, container.metadata.get("major_brand")
    if name.endswith("_pipe") or name in STILL_FORMATS or brand in STILL_BRANDS:
        raise VideoError("it is a still image, not a video")
    if not (streams := [stream for stream in streams if stream.codec_context is not None]):
        raise VideoError("FFmpeg has no decoder for its video stream")
    best, longest_s = container.streams.best("video"), max(map(_length_s, streams))

    def merit(stream: av.VideoStream) -> tuple[bool, int, bool]:
        is_brief = stream.frames == 1 or 0 < _length_s(stream) < longest_s / 2
        moves = not (is_brief or stream.disposition & _PICTURES)
        return moves, stream.codec_context.width * stream.codec_context.height, stream is best

    return max(streams, key=merit)


def _length_s(stream: av.VideoStream) -> float:
    """0 if it states none. Matroska has it only as a tag."""
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    return float((stream.duration or 0) * (stream.time_base or 0))


def main_sound(container: InputContainer) -> av.AudioStream | None:
    """The stream that a player would play, if there is one that can be decoded."""
    best = container.streams.best("audio")
    return best if isinstance(best, av.AudioStream) and best.codec_context else None


def start_timecode(container: InputContainer, stream: av.VideoStream) -> str | None:
    """The timecode of the stream's first frame. A tag with other bytes than ASCII is none."""
    tags = [stream.metadata, container.metadata, *(s.metadata for s in container.streams.data)]
    labels = (tag.get("timecode") for tag in tags)
    return next((label for label in labels if label and label.isascii()), None)


def chapter_starts(container: InputContainer, stream: av.VideoStream) -> tuple[float, ...]:
    """In seconds from the stream's first frame."""
    origin_s = (stream.start_time or 0) * (stream.time_base or 0)
    chapters = container.chapters()
    return tuple(float(c["start"] * (c["time_base"] or 0) - origin_s) for c in chapters)
