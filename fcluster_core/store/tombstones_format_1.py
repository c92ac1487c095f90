"""Format 1 has a tombstone for each box, with no tube and no keyframes. This regroups them."""

from itertools import groupby

import numpy as np

from fcluster_core.store import schemas
from fcluster_core.store.episodes import read_shots
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import Tombstones, tombstone_rows
from fcluster_core.tubes.boxes import BOX
from fcluster_core.tubes.forgotten import BoxTrack

MAX_FRAME_S = 0.25
"""A tube has a box on every frame, so a longer step in time starts another tube."""


def upgrade_tombstones(store: Store, path: str, footage: dict[str, Episode]) -> Tombstones:
    """The boxes keep their order, so `Tombstones.key`, and every file's name, stays the same."""
    upgraded = Tombstones(schemas.TOMBSTONES.empty_table())
    old = read_table(store, path).to_pylist()
    for (episode, sha256), group in groupby(old, lambda row: (row["episode"], row["sha256"])):
        rows, record = list(group), _episode_with(store, footage, sha256)
        times_s = np.array([row["time_s"] for row in rows])
        boxes = np.array([[row[side] for side in BOX] for row in rows])
        cuts_s = [shot.start_s for shot in read_shots(store, record)] if record else []
        steps_s, new_shot = np.diff(times_s), np.diff(np.searchsorted(cuts_s, times_s, "right"))
        starts = 1 + np.flatnonzero((steps_s <= 0) | (steps_s > MAX_FRAME_S) | (new_shot != 0))
        tracks = map(BoxTrack, np.split(times_s, starts), np.split(boxes, starts))
        upgraded = upgraded.plus(tombstone_rows(store, episode, sha256, record, tracks))
    for name, record in footage.items():
        upgraded = upgraded.following(name, record.sha256)
    return upgraded


def _episode_with(store: Store, footage: dict[str, Episode], sha256: str) -> Episode | None:
    """The episode of these bytes, unless its shots are lost: their repair needs the tombstones."""
    same = (record for record in footage.values() if record.sha256 == sha256)
    return next((r for r in same if is_whole(store, r.files[EpisodeFile.SHOTS])), None)
