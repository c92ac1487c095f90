"""Playing an episode from its source: as it is where browsers can, and else in segments."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile

import cv2
import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.errors import FclusterError, VideoError
from fcluster_core.io.sources import BLOCK_BYTES, open_in_place, size_and_stamp
from fcluster_core.store.episodes import read_shots
from fcluster_core.store.manifest import Episode
from fcluster_core.store.store import Store
from fcluster_core.tubes.boxes import square
from fcluster_core.tubes.crops import to_jpeg
from fcluster_core.video.container import chapter_starts, main_stream, open_container
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.seeking import KeyFrame, Seeker
from fcluster_core.video.segments import showing_at, transcode
from fcluster_core.video.shots import Shot, signature

CHECKED_SHOTS = 3
SAME_PICTURE = 8
"""The mean difference, out of 255, up to which a frame has a shot's signature."""
SLACK_S, SAME_LENGTH_S = 0.1, 0.25
STILL_PX, STILL_BOX, STILL_QUALITY = 360, 1.3, 85
_MP4 = "mov,mp4,m4a,3gp,3g2,mj2"
_SOUND_IN_MP4 = ("aac", "mp3", "mp3float")


@dataclass(frozen=True)
class Playback:
    """A source that was found to be the episode's."""

    source: str
    size: int
    info: VideoInfo
    plays_as_it_is: bool = False
    origin_s: float = 0
    """If it plays as it is, the time of its first frame in a browser."""
    index: Sequence[KeyFrame] = ()

    def chunks(self, start: int, stop: int) -> Iterator[bytes]:
        """A range of the source's bytes."""
        with open_in_place(self.source) as file:
            file.seek(start)
            while start < stop and (chunk := file.read(min(BLOCK_BYTES, stop - start))):
                start += len(chunk)
                yield chunk

    def segment(self, number: int) -> bytes:
        """A few seconds, transcoded."""
        with self.seeker() as video:
            return transcode(video, self.info, number)

    def still(self, time_s: float, box: Floats) -> bytes:
        """A JPEG of the frame at this time, with a box (4,) drawn on it."""
        with self.seeker() as video:
            (frame,) = showing_at(video, [time_s], self.info.frame_rate)
            scale = video.display.scale_for(STILL_PX)
            image = video.display.picture(frame, scale).copy()
        x1, y1, x2, y2 = (square(box, STILL_BOX) * scale).round().astype(int).tolist()
        for colour, width in (((0, 0, 0), 5), ((255, 214, 10), 2)):
            cv2.rectangle(image, (x1, y1), (x2, y2), colour, width)
        return to_jpeg(image, STILL_QUALITY)

    @contextmanager
    def seeker(self) -> Iterator[Seeker]:
        """Open the source."""
        with (
            open_in_place(self.source) as file,
            closing(Seeker(file, self.info.frame_rate, self.index)) as video,
        ):
            yield video


def source_stamp(episode: Episode) -> tuple[int, str]:
    """The source's size, and a text that changes when the file does."""
    try:
        return size_and_stamp(episode.source)
    except FileNotFoundError as error:
        raise VideoError(f"The video is no longer at {episode.source}.") from error
    except (OSError, FclusterError) as error:
        raise VideoError(f"The video at {episode.source} cannot be read: {error}") from error


def open_playback(store: Store, episode: Episode, size: int) -> Playback:
    """Look at an episode's source, of `size` bytes. A VideoError says why it cannot be played.

    Hashing it would take minutes, so it is known by the first frames of a few shots. That also
    shows whether seeking by timestamps finds the right moments.
    """
    assert episode.video
    shots = read_shots(store, episode)
    places = np.linspace(len(shots) - 1, 0, CHECKED_SHOTS).round().astype(int)
    checked, playback = (
        [shots[n] for n in set(places)],
        Playback(episode.source, size, episode.video),
    )
    try:
        with playback.seeker() as video:
            if video.may_be_spliced and not _lasts(video, episode.video.duration_s):
                playback = replace(playback, index=video.key_frames())
            elif episode.status == "ok" and _suits_browsers(video):
                playback = replace(playback, plays_as_it_is=True, origin_s=video.origin_s or 0)
        with playback.seeker() as video:
            matching = sum(_shows(video, shot) for shot in checked)
    except VideoError:
        matching = 0
    # In a damaged file, seeking may fail near the damage.
    if matching < (len(checked) if episode.status == "ok" else 1):
        raise VideoError(f"The file at {episode.source} is no longer the video that was processed.")
    return playback


def source_chapters(episode: Episode) -> tuple[float, ...]:
    """When the chapters of an episode's source start."""
    source_stamp(episode)  # This says why it cannot be read.
    with open_in_place(episode.source) as file, open_container(file) as container:
        return chapter_starts(container, main_stream(container))


def _lasts(video: Seeker, duration_s: float) -> bool:
    """Whether its last timestamp is as far from its first as it is long."""
    stated_s = float((video.stream.duration or 0) * (video.stream.time_base or 0))
    return abs(stated_s - duration_s) <= SAME_LENGTH_S


def _suits_browsers(video: Seeker) -> bool:
    """Every browser plays 8-bit H.264 in MP4, but none deinterlaces it."""
    return (
        (video.container.format.name, video.stream.codec_context.name) == (_MP4, "h264")
        and video.first.format.name in ("yuv420p", "yuvj420p")
        and not video.first.interlaced_frame
        and len(video.container.streams.video) == 1
        and (video.audio is None or video.audio.codec_context.name in _SOUND_IN_MP4)
        and video.origin_s is not None
        and 0 <= video.origin_s <= SLACK_S
    )


def _shows(video: Seeker, shot: Shot) -> bool:
    wanted = np.frombuffer(shot.signature, np.uint8).astype(int)
    frames = takewhile(lambda pair: pair[0] <= shot.start_s + SLACK_S, video.frames(shot.start_s))
    return any(
        abs(np.frombuffer(signature(video.display.thumbnail(frame)), np.uint8) - wanted).mean()
        <= SAME_PICTURE
        for time_s, frame in frames
        if time_s >= shot.start_s - SLACK_S
    )
