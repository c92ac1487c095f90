"""Small videos for tests."""

from fractions import Fraction

import av
import cv2
import numpy as np

QUALITY = {"libx264": {"crf": "18"}, "libvpx-vp9": {"crf": "20", "deadline": "realtime"}}


def write_video(path, images, codec="libx264", rate=25, times_s=None, prepare=None, **options):
    images = list(images)
    # x264's output varies from run to run, so compare results only on one and the same file.
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, options=QUALITY.get(codec, {"qmax": "3"}))
        stream.height, stream.width = images[0].shape[:2]
        if times_s:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            if times_s:
                frame.pts, frame.time_base = round(1000 * times_s[number]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def frames_of(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def backdrop(seed, size=(480, 270)):
    tints = np.random.default_rng(seed).integers(20, 220, (4, 6, 3), np.uint8)
    return cv2.resize(tints, size, interpolation=cv2.INTER_CUBIC)


def scene(*faces, seed=0):
    """A backdrop with photographs on it, each given as (photograph, x, y)."""
    image = backdrop(seed)
    for photograph, x, y in faces:
        image[y : y + photograph.shape[0], x : x + photograph.shape[1]] = photograph
    return image
