"""A series in memory, as a writer sees and changes it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TypeAlias, TypeVar

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from fcluster_core.advice import listed_by
from fcluster_core.cast.log import Correction
from fcluster_core.cast.model import CANDIDATES, TUBES, Cast
from fcluster_core.cast.tables import public_tables
from fcluster_core.errors import CorruptFileError, FclusterError
from fcluster_core.scenes.model import Scenes
from fcluster_core.store.kinds import Erasure, SeriesFile
from fcluster_core.store.manifest import Episode, Manifest, Recipe, Verification, footage
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from fcluster_core.video.info import VideoInfo

T = TypeVar("T")

Content: TypeAlias = str | bytes | pa.Table
"""The path of a file that is stored already, or else what a new file will hold."""
RIVAL_ODDS = pa.scalar(9, pa.float32())
"""Format 1 names a rival only if it is much of the reason for a doubt."""
MERGES_JSON = TypeAdapter(tuple[tuple[str, str, float], ...])
CORRECTIONS_JSON = TypeAdapter(tuple[Correction, ...])


@dataclass(frozen=True)
class Series:
    """One revision's content. A change makes a new `Series`, which `commit` stores."""

    recipe: Recipe
    cast: Cast = field(default_factory=Cast)
    episodes: dict[str, Episode] = field(default_factory=dict)
    removed: dict[str, str] = field(default_factory=dict)
    people: int | None = None
    attachments: dict[SeriesFile, Content] = field(default_factory=dict)
    """The files that a commit carries over, and does not write from the cast."""
    verification: Verification | None = None
    scenes: dict[str, Scenes] = field(default_factory=dict)
    """By episode. A commit finds those that are missing."""
    forgotten: tuple[str, ...] = ()
    """Ids that this change erases from `changes` too."""
    purge: list[str] | None = None
    """Set to delete every older revision, and these files."""

    @property
    def footage(self) -> dict[str, Episode]:
        """The episodes that were not refused."""
        return footage(self.episodes)

    @property
    def all_scenes(self) -> dict[str, Scenes]:
        """In order of episode. One whose shots cannot be read is one scene until its repair."""
        return {
            name: self.scenes.get(name) or Scenes(bounds_s=(0, video.duration_s))
            for name, video in self.videos.items()
        }

    @property
    def videos(self) -> dict[str, VideoInfo]:
        """The facts of the footage, in order of episode."""
        return {name: e.video for name, e in sorted(self.footage.items()) if e.video}

    def tables(self, revision: int) -> dict[str, pa.Table]:
        """The public tables that follow from the cast."""
        min_frames = self.recipe.clustering.min_shared_frames
        return public_tables(self.cast, self.all_scenes, revision, min_frames)

    def episode(self, name: str) -> Episode:
        """An episode that must be in the series."""
        if name not in self.episodes:
            raise FclusterError(
                f"There is no episode {name!r} in this series. {listed_by('status', 'Episodes')}"
            )
        return self.episodes[name]

    def chosen(self, episodes: Collection[str]) -> list[str]:
        """These episodes in order, which must have footage; or all that have, if none is given."""
        if refused := [name for name in episodes if not self.episode(name).files]:
            raise FclusterError(f"Episode {refused[0]} was refused, so nothing is known of it.")
        return sorted(set(episodes) or self.footage)

    def without(self, *kinds: SeriesFile) -> "Series":
        """Drop some attachments."""
        kept = {kind: content for kind, content in self.attachments.items() if kind not in kinds}
        return replace(self, attachments=kept)

    def without_models(self) -> "Series":
        """Drop all that was learned from the series' faces as a whole."""
        learned = (kind for kind in SeriesFile if kind.erasure is Erasure.DELETE)
        return replace(self.without(*learned), verification=None)


def load_series(store: Store, manifest: Manifest) -> Series:
    """Read a revision's cast. No face data is read."""
    files = manifest.files
    ids = read_table(store, files[SeriesFile.PERSON_IDS])
    log = read_log(store, manifest)
    cast = Cast(
        read_table(store, files[SeriesFile.TUBES], TUBES.names),
        dict(zip(*ids.to_pydict().values(), strict=True)),
        tuple(entry for entry in log if not entry.is_undone),
        _read_json(store, files[SeriesFile.MERGES], MERGES_JSON),
        _read_candidates(store, manifest),
        tuple(entry for entry in log if entry.is_undone),
    )
    return Series(
        manifest.recipe,
        cast,
        manifest.episodes,
        manifest.removed,
        manifest.people_given,
        {kind: path for kind, path in files.items() if kind.erasure is not Erasure.REWRITE},
        manifest.verification,
        manifest.scenes,
    )


def read_log(store: Store, manifest: Manifest) -> tuple[Correction, ...]:
    """A revision's corrections, and then those that were undone."""
    return _read_json(store, manifest.files[SeriesFile.CORRECTIONS], CORRECTIONS_JSON)


def _read_candidates(store: Store, manifest: Manifest) -> pa.Table:
    """Format 1 has at most one for a tube, with no odds, as a column of the tubes."""
    if SeriesFile.CANDIDATES in manifest.files:
        return read_table(store, manifest.files[SeriesFile.CANDIDATES])
    rivals = read_table(store, manifest.files[SeriesFile.TUBES], ["tube_id", "rival_id"])
    rivals = rivals.drop_null()
    return pa.table([*rivals.columns, pa.repeat(RIVAL_ODDS, len(rivals))], CANDIDATES)


def _read_json(store: Store, path: str, adapter: TypeAdapter[T]) -> T:
    try:
        return adapter.validate_json(store.read(path))
    except ValidationError as error:
        raise CorruptFileError(store.location(path)) from error
