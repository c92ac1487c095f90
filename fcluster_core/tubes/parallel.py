"""Tracking a video's chunks side by side, in a process for each core.

No tube crosses a cut, so the result is that of a single pass. Where that is in doubt, as in a
damaged file or one whose clock jumps, a single pass takes over from the last sound chunk.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from threading import Event

import av

from fcluster_core.errors import VideoError
from fcluster_core.io.views import SharedFile
from fcluster_core.runtime.limits import usable_cores, usable_memory
from fcluster_core.runtime.progress import Advance
from fcluster_core.runtime.subprocesses import Callback, pool
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.detector import Detector
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.tubes.tube import Tube
from fcluster_core.video.chunks import Chunk, ChunkedVideo, ChunkShots, Seam, is_divisible
from fcluster_core.video.container import open_container
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.picture import Display
from fcluster_core.video.reader import Video
from fcluster_core.video.timeline import Timeline

OWN_BYTES, CHILD_BYTES, CHILD_BYTES_PER_PIXEL = 1_400_000_000, 350_000_000, 130
"""The memory of this process, and that of a child with the frames that it holds."""
CHUNKS_AHEAD = 3
"""For each process. Finished chunks wait in memory for the one before them."""
REPORT_EVERY_S = 0.25

_Report = Callable[[float], int]
"""A child gives the seconds of video that it has done, and learns how many cores it may use."""
_log = logging.getLogger("fcluster")


@dataclass(frozen=True)
class _Tracked:
    """A chunk, with its frames and shots counted from its own start."""

    tubes: list[Tube]
    timeline: Timeline
    dropped: Counter[str]
    follows: Seam | None
    last: Seam | None
    info: VideoInfo | None
    """Only of the chunk that ends the video."""


@dataclass(frozen=True)
class _Job:
    """All that a child needs, apart from its chunk."""

    file: SharedFile
    until_s: float
    display: Display
    detector: Detector
    settings: TrackingSettings
    keep_miniatures: bool
    decoder_threads: int

    def track(self, chunk: Chunk, report: _Report) -> _Tracked | None:
        """None if a single pass has to decide what is wrong with the video."""
        report(0)
        try:
            with open_container(view := self.file.view()) as container:
                video = ChunkedVideo(container, view.tell, self.until_s, self.decoder_threads)
                return self._track(video, chunk, report)
        except (VideoError, av.FFmpegError):
            return None

    def _track(self, video: ChunkedVideo, chunk: Chunk, report: _Report) -> _Tracked | None:
        tracking = Tracking(video, self.detector, self.settings, self.keep_miniatures)
        shots = ChunkShots(chunk, tracking.with_cuts(video.frames_around(chunk)))
        start_s = reported_s = max(chunk.start_s, 0)
        cores = 1

        def on_progress(time_s: float) -> None:
            nonlocal reported_s, cores
            if time_s - reported_s >= 1:
                reported_s, cores = time_s, max(cores, report(time_s - start_s))

        tubes = list(tracking.tubes_in(shots, on_progress, lambda: cores))
        info = video.info() if shots.ends_video and shots.last else None
        if video.may_be_damaged or (info and info.damage) or video.display != self.display:
            return None
        return _Tracked(tubes, tracking.timeline, tracking.dropped, shots.follows, shots.last, info)


class ParallelTracking(Tracking):
    """`video` must be open on a view of `file`."""

    def __init__(
        self,
        file: SharedFile,
        video: Video,
        detector: Detector,
        settings: TrackingSettings,
        keep_miniatures: bool = False,
    ) -> None:
        super().__init__(video, detector, settings, keep_miniatures)
        display, cores = video.display, usable_cores()
        child_bytes = CHILD_BYTES + CHILD_BYTES_PER_PIXEL * display.width * display.height
        self._processes = max(1, min(cores, (usable_memory() - OWN_BYTES) // child_bytes))
        self._job = _Job(
            *(file, video.until_s, display, detector, settings, keep_miniatures),
            decoder_threads=cores // self._processes,
        )
        self._info: VideoInfo | None = None

    def tubes(self, on_progress: Advance = lambda _: None) -> Generator[Tube, None, None]:
        """Yield the tubes in the order of a single pass, and report the seconds of video done."""
        if len(chunks := self._chunks()) > 1:
            with closing(self._tracked(chunks, on_progress)) as tracked:
                yield from self._joined(tracked)
            if self._info:
                return
            _log.info("One process tracks the video from frame %d on.", self.timeline.frame_count)
        frames = self.with_cuts(self._video.frames())
        for done in islice(frames, self.timeline.frame_count):  # Only these show all the damage.
            on_progress(done.frame.time_s)
        yield from self.tubes_in(frames, on_progress)

    def info(self) -> VideoInfo:
        """Describe the video, once it is tracked."""
        return self._info or self._video.info()

    def _chunks(self) -> list[Chunk]:
        if self._processes == 1 or not is_divisible(self._video.stated_duration_s or 0):
            return []
        with open_container(view := self._job.file.view()) as container:
            return ChunkedVideo(container, view.tell, self._job.until_s, 1).chunks(self._processes)

    def _joined(self, chunks: Iterator[_Tracked | None]) -> Iterator[Tube]:
        """The tubes of the chunks, for as long as each continues the one before it."""
        seam = None
        for chunk in chunks:
            if chunk and not chunk.last:
                continue
            if chunk is None or chunk.follows != seam:
                return
            seam, frames, shots = chunk.last, self.timeline.frame_count, len(self.timeline.shots)
            self.timeline.extend(chunk.timeline)
            self.dropped += chunk.dropped
            yield from (tube.renumbered(frames, shots) for tube in chunk.tubes)
            if chunk.info:
                self._info = replace(chunk.info, frames=self.timeline.frame_count)
                return

    def _tracked(
        self, chunks: list[Chunk], on_progress: Advance
    ) -> Generator[_Tracked | None, None, None]:
        """Each chunk's result, in order. Closing this stops the children."""
        done_s, stopped = dict.fromkeys(chunks, 0.0), Event()

        def note(chunk: Chunk, seconds: float) -> int:
            if stopped.is_set():
                raise CancelledError
            done_s[chunk] = seconds
            # The last chunks, and any very long shot, take a core that another child has left.
            return 1 if pool.busy >= self._processes else 2

        def start(chunk: Chunk) -> Future[_Tracked | None]:
            track = partial(self._job.track, chunk, Callback(partial(note, chunk)))
            return threads.submit(pool.call, track, self._processes)

        with pool.kept(), ThreadPoolExecutor(self._processes) as threads:
            started = map(start, chunks)
            try:
                pending = deque(islice(started, CHUNKS_AHEAD * self._processes))
                while pending:
                    on_progress(sum(done_s.values()))
                    if wait([pending[0]], REPORT_EVERY_S).done:
                        yield pending.popleft().result()
                        pending.extend(islice(started, 1))
            finally:
                stopped.set()
                threads.shutdown(cancel_futures=True)
