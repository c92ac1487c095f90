"""Appearances for other programs. In each format, a user's text stays text."""

import csv
import html
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fcluster_core.errors import FclusterError
from fcluster_core.report.timecode import Timecode
from fcluster_core.video.info import VideoInfo


@dataclass(frozen=True)
class Appearance:
    """A row of `appearances`."""

    episode: str
    person_id: str
    person_name: str | None
    start_s: float
    end_s: float


def _source_frames(row: Appearance, video: VideoInfo) -> tuple[Timecode, int, int]:
    """The source's counting, the first frame, and the frame after the last."""
    timecode = Timecode.of(video.frame_rate, video.start_timecode)
    zero = timecode.frame(video.start_timecode)
    start, end = (zero + round(time_s * video.frame_rate) for time_s in (row.start_s, row.end_s))
    return timecode, start, max(end, start + 1)


def to_csv(rows: Sequence[Appearance], videos: Mapping[str, VideoInfo]) -> bytes:
    """With a byte order mark, without which Excel misreads accents."""

    def text(cell: str) -> str:
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(
        [
            "episode",
            "person_id",
            "person_name",
            "start_s",
            "end_s",
            "start_timecode",
            "end_timecode",
        ]
    )
    for row in rows:
        timecode, start, end = _source_frames(row, videos[row.episode])
        names = map(text, (row.episode, row.person_id, row.person_name or ""))
        writer.writerow(
            [
                *names,
                round(row.start_s, 3),
                round(row.end_s, 3),
                timecode.label(start),
                timecode.label(end),
            ]
        )
    return file.getvalue().encode("utf-8-sig")


def to_vtt(rows: Sequence[Appearance]) -> bytes:
    """A cue for each appearance in one episode, on the player's clock."""

    def stamp(time_s: float) -> str:
        seconds, milliseconds = divmod(round(time_s * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"

    cues = [
        f"{stamp(row.start_s)} --> {stamp(row.end_s)}\n"
        f"{html.escape(row.person_name or row.person_id, quote=False)}\n"
        for row in rows
    ]
    return "\n".join(["WEBVTT\n", *cues]).encode()


def to_edl(
    title: str,
    rows: Sequence[Appearance],
    videos: Mapping[str, VideoInfo],
    clips: Mapping[str, str],
) -> bytes:
    """A CMX 3600 list that cuts the appearances together. `clips` are the episodes' file names."""

    def line(text: str) -> str:
        return re.sub(r"\s+", " ", text)

    spans = [_source_frames(row, videos[row.episode]) for row in rows]
    countings = {timecode for timecode, _, _ in spans}
    if len(countings) > 1:
        raise FclusterError(
            "An EDL has one frame rate, and these episodes differ. Choose with --episode."
        )
    drop = any(timecode.drop for timecode in countings)
    lines = [f"TITLE: {line(title)}", f"FCM: {'' if drop else 'NON-'}DROP FRAME", ""]
    position = spans[0][0].frame("01:00:00:00") if spans else 0
    for number, (row, (timecode, start, end)) in enumerate(zip(rows, spans, strict=True), start=1):
        points = " ".join(map(timecode.label, (start, end, position, position + end - start)))
        lines += [
            f"{number:03}  AX       V     C        {points}",
            f"* FROM CLIP NAME: {line(clips[row.episode])}",
            "",
        ]
        position += end - start
    return "\r\n".join(lines).encode()
