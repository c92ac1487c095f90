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
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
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


def write_late_video(path, images, picture_s, sound_s=0):
    """At 25 frames a second. The picture and the sound start at these times, and end together."""
    with av.open(str(path), "w") as container:
        height, width = images[0].shape[:2]
        video = container.add_stream("libx264", 25, QUALITY["libx264"], width=width, height=height)
        audio = container.add_stream("aac", rate=32_000, layout="mono")
        for number in range(25 * picture_s + len(images)):
            if number >= 25 * picture_s:
                frame = av.VideoFrame.from_ndarray(images[number - 25 * picture_s], format="rgb24")
                frame.pts, frame.time_base = number, Fraction(1, 25)
                container.mux(video.encode(frame))
            if number >= max(0, 25 * sound_s - 1):
                sound = av.AudioFrame.from_ndarray(np.zeros((1, 1280), np.float32), "fltp", "mono")
                sound.pts, sound.sample_rate = 1280 * number, 32_000
                container.mux(audio.encode(sound))
        container.mux([*video.encode(), *audio.encode()])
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


def shots_of(path):
    """A video's shots as tracking records them, and its frame rate."""
    from fcluster_core.settings import TrackingSettings
    from fcluster_core.tubes.tracking import Tracking
    from fcluster_core.video.reader import open_video

    with open(path, "rb") as file, open_video(file) as video:
        tracking = Tracking(video, None, TrackingSettings())
        for _ in tracking._record(tracking.with_cuts(video.frames())):
            pass
        return tracking.timeline.shots, video.info().frame_rate
