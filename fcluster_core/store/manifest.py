"""A revision's manifest: what a series is made of, and which immutable files hold it."""

from datetime import datetime
from typing import Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from fcluster_core.fingerprint import fingerprint
from fcluster_core.scenes.model import Scenes
from fcluster_core.settings import ClusteringSettings, Model, TrackingSettings
from fcluster_core.store import layout
from fcluster_core.store.kinds import EpisodeFile, Rebuild, SeriesFile
from fcluster_core.video.copies import Sketch
from fcluster_core.video.info import VideoInfo

FORMAT_VERSION = 2
"""The format that this fcluster writes. migrations.py reads the older ones."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Recipe(_Record):
    """The model, weights and settings that a series remembers."""

    model: Model
    weights_name: str | None
    weights_sha256: str | None
    tracking: TrackingSettings
    clustering: ClusteringSettings

    @field_validator("tracking", mode="before")
    @classmethod
    def _name_the_detector(cls, tracking: object) -> object:
        """Format 1 names no detector, because MTCNN was the only one."""
        return {"detector": "mtcnn", **tracking} if isinstance(tracking, dict) else tracking

    @property
    def embedder_key(self) -> str:
        """Embeddings can be compared only if this is the same."""
        return fingerprint(self.model, self.weights_sha256)


class Episode(_Record):
    """An episode's row in `episodes`, and its files by kind. A refused episode has no files."""

    source: str
    sha256: str
    status: Literal["ok", "damaged", "refused"]
    reason: str | None = None
    video: VideoInfo | None = None
    tracking_key: str | None = None
    tombstones_key: str | None = None
    embedder_key: str | None = None
    on_gpu: bool = False
    """Whether it was tracked with a GPU, which rounds differently. A repair must do the same."""
    sketch: Sketch | None = None
    """By this, another copy of the footage is found. An episode of format 1 has none."""
    tubes: int = 0
    dropped: dict[str, int] = {}
    unaligned: int = 0
    """How many forgotten tubes of another edit were not found in this file."""
    splits: dict[str, tuple[int, int]] = {}
    """The tubes that held two people: the last frame of the first, and the first of the second."""
    files: dict[EpisodeFile, str] = {}

    @property
    def offset_s(self) -> float:
        """Added to a time of the tables, this gives the time that a player shows."""
        return self.video.player_time(0) if self.video else 0

    def as_tracked(self) -> "Episode":
        """The record before it was embedded, which is what the marker of its tracking holds."""
        files = {k: path for k, path in self.files.items() if k is not EpisodeFile.EMBEDDINGS}
        return self.model_copy(update={"files": files, "embedder_key": None})

    def unsplit_paths(self, series: str, episode: str) -> list[str]:
        """If tubes were split, the files from which this record's were made."""
        unsplit = self.model_copy(update={"splits": {}})
        return [unsplit.path_for(kind, series, episode) for kind in self.files if self.splits]

    def path_for(self, kind: EpisodeFile, series: str, episode: str) -> str:
        """Where a new file of this episode goes. Its name is a fingerprint of its inputs."""
        embedder = self.embedder_key if kind is EpisodeFile.EMBEDDINGS else None
        key = fingerprint(self.tracking_key, self.tombstones_key, embedder, *self.splits.items())
        return kind.path(series, episode, key)


def footage(episodes: dict[str, Episode]) -> dict[str, Episode]:
    """Those that were not refused."""
    return {name: episode for name, episode in episodes.items() if episode.files}


class Verification(_Record):
    """What the verification stage last did. The APs are on pairs kept out of training."""

    method: Literal["learned", "cosine"]
    metric_from: str | None
    learned_ap: float | None
    cosine_ap: float | None
    threshold: float
    changed_tubes: int


class Manifest(_Record):
    """One revision of a series."""

    format: int = Field(1, ge=1, le=FORMAT_VERSION)
    series: str
    revision: int
    time: datetime
    lineage: list[str]
    """The random ids of the latest revisions, ending with this one's."""
    recipe: Recipe
    people_given: int | None = Field(validation_alias=AliasChoices("people_given", "people"))
    """The number of people that the last clustering was given. Format 1 calls it `people` and
    requires it, so an old writer that is still running cannot build on a newer revision."""
    verification: Verification | None
    episodes: dict[str, Episode]
    removed: dict[str, str]
    """Tombstones of removed episodes: from the file's SHA-256 to the id that it had."""
    files: dict[SeriesFile, str]
    purge: list[str] | None = None
    """If set, no older revision may stay, nor these leftovers. Any command finishes the job."""
    scenes: dict[str, Scenes] = {}
    """By episode. Format 1 has none."""
    earlier: dict[int, tuple[datetime, datetime]] | None = None
    """The older revisions that may still be kept, with when each was made and replaced. Format 1
    does not list them."""
    journal: list[str] = []
    """The files of the journal whose corrections it has, and which may not be deleted yet."""

    @property
    def footage(self) -> dict[str, Episode]:
        """The episodes that were not refused."""
        return footage(self.episodes)

    def spares(self) -> list[str]:
        """The second copies: of the manifest, and of the files that hold ids and corrections."""
        paths = [path for kind, path in self.files.items() if kind.rebuild is Rebuild.FROM_SPARE]
        return [p + layout.SPARE for p in (layout.manifest(self.series, self.revision), *paths)]

    def paths(self) -> set[str]:
        """Every immutable file that this revision needs."""
        return {
            *self.files.values(),
            *self.spares(),
            *(p for e in self.episodes.values() for p in e.files.values()),
        }
