"""Where forgotten people were on screen. Every later tracking of that footage leaves them out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.fingerprint import fingerprint
from fcluster_core.store import schemas
from fcluster_core.store.episodes import read_shots
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import read_table
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.tubes.boxes import BOX
from fcluster_core.tubes.forgotten import BoxTrack, Tombstone
from fcluster_core.video.alignment import Miniatures
from fcluster_core.video.shots import shot_at


@dataclass(frozen=True)
class Tombstones:
    """Rows of `schemas.TOMBSTONES`."""

    table: pa.Table

    @classmethod
    def of(cls, store: Store, series: Series | None) -> "Tombstones":
        """Those of a series in the present format."""
        content = series.attachments.get(SeriesFile.TOMBSTONES) if series else None
        if content is None:
            return cls(schemas.TOMBSTONES.empty_table())
        return cls(read_table(store, content) if isinstance(content, str) else content)

    def attached_to(self, series: Series) -> Series:
        """The series with these as its tombstones."""
        attachments = series.attachments | {SeriesFile.TOMBSTONES: self.table}
        return replace(series, attachments=attachments)

    @property
    def key(self) -> str | None:
        """A fingerprint, for the names of the files that were tracked with these tombstones."""
        if not len(self.table):
            return None
        columns = ("time_s", "x1", "y1")
        return fingerprint({c: pc.list_flatten(self.table[c]).to_pylist() for c in columns})

    def applying_to(self, episode: str, sha256: str) -> "Tombstones":
        """Those that a video must obey, because of its episode id or its bytes."""
        return Tombstones(self.table.filter(pa.array(self._apply(episode, sha256), pa.bool_())))

    def following(self, episode: str, sha256: str) -> "Tombstones":
        """Let those that apply to a new video know both its id and its bytes from now on."""
        table, apply = self.table, self._apply(episode, sha256)
        for column, value in (("episodes", episode), ("files", sha256)):
            lists = [
                [*known, value] if applies and value not in known else known
                for known, applies in zip(table[column].to_pylist(), apply, strict=True)
            ]
            field = table.field(column)
            table = table.set_column(
                table.column_names.index(column), field, pa.array(lists, field.type)
            )
        return Tombstones(table)

    def plus(self, rows: list[dict[str, Any]]) -> "Tombstones":
        """These, and then more."""
        added = pa.Table.from_pylist(rows, schemas.TOMBSTONES)
        return Tombstones(pa.concat_tables([self.table.cast(schemas.TOMBSTONES), added]))

    def recorded_in(self, sha256: str) -> list[BoxTrack]:
        """The forgotten tubes whose times and boxes are those of this very file."""
        return list(map(_track, self.table.filter(pc.field("sha256") == sha256).to_pylist()))

    def for_tracking(self, sha256: str) -> list[Tombstone]:
        """What the tracking of this file needs to know."""
        return [
            Tombstone(
                _track(row),
                same_file=row["sha256"] == sha256,
                picture_size=(row["width"], row["height"]),
                keyframes=Miniatures.from_bytes(row["keyframe_times_s"], row["keyframes"]),
            )
            for row in self.table.to_pylist()
        ]

    def _apply(self, episode: str, sha256: str) -> list[bool]:
        ids, hashes = self.table["episodes"].to_pylist(), self.table["files"].to_pylist()
        return [episode in a or sha256 in b for a, b in zip(ids, hashes, strict=True)]


def tombstone_rows(
    store: Store, episode: str, sha256: str, record: Episode | None, tracks: Iterable[BoxTrack]
) -> list[dict[str, Any]]:
    """A row for each track. Without the episode's `record`, they apply only to the same bytes."""
    shots = read_shots(store, record) if record else []
    video = record and record.video
    rows = []
    for track in tracks:
        keyframes = Miniatures.from_bytes([], b"")
        if shots:
            shot = shot_at(shots, track.times_s[0])
            keyframes = shot.keyframes.during(track.times_s[0], track.times_s[-1])
        rows.append(
            {
                "sha256": sha256,
                "episodes": [episode],
                "files": [sha256],
                "time_s": track.times_s.tolist(),
                **dict(zip(BOX, track.boxes.T.tolist(), strict=True)),
                "width": video.width if video else 0,
                "height": video.height if video else 0,
                "keyframe_times_s": keyframes.times_s.tolist(),
                "keyframes": keyframes.pixels.tobytes(),
            }
        )
    return rows


def _track(row: dict[str, Any]) -> BoxTrack:
    return BoxTrack(np.array(row["time_s"]), np.column_stack([row[side] for side in BOX]))
