"""A copy of an episode's picture with boxes and names drawn on it."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import IO

import av
import cv2
import numpy as np
import pyarrow as pa

from fcluster_core.arrays import Image
from fcluster_core.cast.succession import times_and_boxes
from fcluster_core.video.encoding import add_h264
from fcluster_core.video.reader import Video

SHORT_SIDE_PX = 720
TEXT_PX = 16
TIME_BASE = Fraction(1, 90_000)


def write_preview(
    video: Video,
    faces: pa.Table,
    captions: Mapping[str, tuple[str, str]],
    offset_s: float,
    file: IO[bytes],
    on_progress: Callable[[float], None],
) -> None:
    """Write a silent MP4, which is black until `offset_s`.

    `captions` has the tubes to draw, with text and #rrggbb colour.
    """
    faces = faces.sort_by("frame")
    scale = video.display.scale_for(SHORT_SIDE_PX)
    frames, tubes = faces["frame"].to_numpy(), faces["tube_id"].to_pylist()
    boxes, font = (times_and_boxes(faces)[1] * scale).round().astype(int), cv2.FontFace("sans")
    with av.open(file, "w", format="mp4") as container:
        rate = Fraction(video.info().frame_rate).limit_denominator(1001)
        size = video.display.width * scale, video.display.height * scale
        stream = add_h264(container, rate, size, {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.time_base = TIME_BASE

        def show(image: Image, time_s: float) -> None:
            picture = av.VideoFrame.from_ndarray(image, format="rgb24")
            picture.pts, picture.time_base = round(time_s / TIME_BASE), TIME_BASE
            container.mux(stream.encode(picture))

        if offset_s:
            show(np.zeros((encoder.height, encoder.width, 3), np.uint8), 0)
        for frame in video.frames():
            image = video.display.picture(frame.pixels, scale).copy()
            for row in range(*np.searchsorted(frames, [frame.index, frame.index + 1])):
                if tubes[row] in captions:
                    _draw(image, boxes[row].tolist(), *captions[tubes[row]], font)
            show(image, frame.time_s + offset_s)
            on_progress(frame.time_s)
        container.mux(stream.encode())


def _draw(image: Image, box: list[int], text: str, colour: str, font: cv2.FontFace) -> None:
    x1, y1, x2, y2 = box
    rgb, height = tuple(bytes.fromhex(colour[1:])), TEXT_PX + 8
    cv2.rectangle(image, (x1, y1), (x2, y2), rgb, 3)
    width = cv2.getTextSize((0, 0), text, (0, 0), font, TEXT_PX)[2] + 8
    left, top = max(0, min(x1 - 1, image.shape[1] - width)), max(0, y1 - height)
    cv2.rectangle(image, (left, top), (left + width, top + height), rgb, cv2.FILLED)
    cv2.putText(image, text, (left + 4, top + TEXT_PX + 1), (255, 255, 255), font, TEXT_PX)
