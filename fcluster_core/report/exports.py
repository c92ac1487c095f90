"""Who is on screen, as rows and cues for other programs. A user's text stays text in each."""

import html
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pyarrow as pa

from fcluster_core.cast.model import Cast
from fcluster_core.io.spreadsheet import to_csv
from fcluster_core.scenes.model import Scenes
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.timecode import Timecode, source_frames

Row = dict[str, Any]
Unit = Literal["appearance", "scene", "episode"]
"""What a row or a cue is about."""
_PERSON, _SPAN = (
    ("person_id", "person_name"),
    ("start_s", "end_s", "start_timecode", "end_timecode"),
)
_MOMENTS = ("start_s", "end_s", "first_s", "last_s")
COLUMNS: dict[Unit, tuple[str, ...]] = {
    "appearance": ("episode", *_PERSON, *_SPAN, "confidence"),
    "scene": ("episode", "scene", *_PERSON, "screen_time_s", *_SPAN),
    "episode": ("episode", *_PERSON, "screen_time_s", "share", "first_s", "last_s"),
}


def scene_cues(scenes: Mapping[str, Scenes], scene_people: pa.Table) -> list[Row]:
    """Every scene of these episodes, with its `people` by screen time."""
    people = defaultdict(list)
    for row in scene_people.select(["episode", "scene", *_PERSON, "screen_time_s"]).to_pylist():
        people[row.pop("episode"), row.pop("scene")].append(row)
    return [
        {"episode": episode, **row, "people": people[episode, row["scene"]]}
        for episode, own in scenes.items()
        for row in own.rows()
    ]


def rows_to_csv(unit: Unit, rows: Iterable[Row], videos: Mapping[str, VideoInfo]) -> bytes:
    """A scene has a row for each of its people, or one for nobody."""
    nobody = dict.fromkeys((*_PERSON, "screen_time_s"), "")
    flat = (
        _rounded(_on_its_clocks(row, videos) | person)
        for row in rows
        for person in ((row["people"] or [nobody]) if unit == "scene" else [{}])
    )
    return to_csv(COLUMNS[unit], flat)


def rows_to_json(
    series: str, unit: Unit, rows: Iterable[Row], videos: Mapping[str, VideoInfo]
) -> bytes:
    """One object, with the list under `appearances`, `scenes` or `screen_time`."""
    key = "screen_time" if unit == "episode" else f"{unit}s"
    listed = [_rounded(_on_its_clocks(row, videos)) for row in rows]
    return json.dumps({"series": series, key: listed}, indent=1, ensure_ascii=False).encode()


def rows_to_vtt(cast: Cast, rows: Iterable[Row], video: VideoInfo) -> bytes:
    """A cue for each scene that has anyone in it, or for each appearance, of one episode."""

    def stamp(time_s: float) -> str:
        seconds, milliseconds = divmod(round(video.player_time(time_s) * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"

    cues = [
        f"{stamp(row['start_s'])} --> {stamp(row['end_s'])}\n{html.escape(text, quote=False)}\n"
        for row in rows
        if (
            text := ", ".join(
                cast.title(person["person_id"]) for person in row.get("people", [row])
            )
        )
    ]
    return "\n".join(["WEBVTT\n", *cues]).encode()


def _on_its_clocks(row: Row, videos: Mapping[str, VideoInfo]) -> Row:
    """The row with a player's times, and with the source's timecode."""
    video = videos[row["episode"]]
    played = row | {key: video.player_time(row[key]) for key in _MOMENTS if key in row}
    if "start_s" not in row:
        return played
    timecode = Timecode.of(video.frame_rate, video.start_timecode)
    frames = source_frames(video, row["start_s"], row["end_s"])
    return played | {
        "start_timecode": timecode.label(frames.start),
        "end_timecode": timecode.label(frames.stop),
    }


def _rounded(row: Row) -> Row:
    """Times to the millisecond. A share gets two digits more, as a guest's is tiny."""
    rounded = {
        k: round(v, 5 if k == "share" else 3) for k, v in row.items() if isinstance(v, float)
    }
    return (
        row | rounded | ({"people": list(map(_rounded, row["people"]))} if "people" in row else {})
    )
