"""Every kind of file in a store: where it lies, how it is rebuilt, and how a person is erased.

Commits, repair and erasure all read this table, so a new kind of file is declared only here.
"""

from enum import Enum, StrEnum, auto
from typing import Self

import pyarrow as pa

from fcluster_core.store import layout, schemas
from fcluster_core.store.layout import CROPS_ROOT, INTERNAL, MODELS_ROOT


class Rebuild(Enum):
    """How `repair` replaces a file that is missing or corrupt."""

    FROM_SPARE = auto()
    """Nothing else holds its content, so every commit writes a second copy."""
    FROM_CAST = auto()
    FROM_MANIFEST = auto()
    FROM_VIDEO = auto()
    """By tracking again, unless the file has a public copy that is whole."""
    FROM_CROPS = auto()
    FROM_EMBEDDINGS = auto()
    FROM_ORIGINAL = auto()
    """It is a copy, and is copied again."""
    NEXT_CLUSTERING = auto()
    """The revision drops it, and the next clustering makes a new one."""
    NOT_NEEDED = auto()
    """No revision depends on it."""


class Erasure(Enum):
    """What `forget` does to a file."""

    KEEP = auto()
    """It holds no face, vector or name."""
    DROP_ROWS = auto()
    """It is written again without the rows of the person's tubes."""
    DROP_TUBES = auto()
    """As DROP_ROWS, and the tubes also leave the lists in the other rows."""
    BLACK_OUT = auto()
    """As DROP_ROWS, and the face is also blacked out in the other people's crops."""
    REWRITE = auto()
    """The commit writes it again from the new revision, and deletes the older ones."""
    DELETE = auto()


class _Kind(StrEnum):
    """A member's value is its key in a manifest."""

    root: str
    """Its top folder. Face data lies in the folders of `layout.FACE_DATA`, and nowhere else."""
    suffix: str
    schema: pa.Schema | None
    rebuild: Rebuild
    erasure: Erasure

    def __new__(
        cls, key: str, root: str, content: pa.Schema | str, rebuild: Rebuild, erasure: Erasure
    ) -> Self:
        """`content` is a Parquet file's schema, or else the file's extension."""
        kind = str.__new__(cls, key)
        kind._value_, kind.root, kind.rebuild, kind.erasure = key, root, rebuild, erasure
        kind.schema = None if isinstance(content, str) else content
        kind.suffix = f"{key}.{content if isinstance(content, str) else 'parquet'}"
        return kind

    @property
    def is_public(self) -> bool:
        """Whether downstream jobs read a copy of it, in the folder of its name."""
        return self in schemas.PUBLIC


class EpisodeFile(_Kind):
    """What tracking and embedding make of one episode. Each comes after those it is made from."""

    SHOTS = "shots", INTERNAL, schemas.STORED_SHOTS, Rebuild.FROM_VIDEO, Erasure.KEEP
    FACES = "faces", INTERNAL, schemas.FACES, Rebuild.FROM_VIDEO, Erasure.DROP_ROWS
    TUBES = "tubes", INTERNAL, schemas.TUBES, Rebuild.FROM_CAST, Erasure.DROP_TUBES
    CROPS = "crops", CROPS_ROOT, schemas.CROPS, Rebuild.FROM_VIDEO, Erasure.BLACK_OUT
    # The marker that tracking has finished.
    DONE = "done", INTERNAL, "json", Rebuild.FROM_MANIFEST, Erasure.DELETE
    # Its schema depends on the model.
    EMBEDDINGS = "embeddings", MODELS_ROOT, "parquet", Rebuild.FROM_CROPS, Erasure.DROP_ROWS

    def path(self, series: str, episode: str, key: str) -> str:
        """`key` is a fingerprint of all that the file depends on."""
        return f"{layout.partition(self.root, series, episode)}/{key}.{self.suffix}"


class SeriesFile(_Kind):
    """What a commit writes for the series as a whole."""

    TUBES = "tubes", INTERNAL, schemas.TUBES, Rebuild.FROM_SPARE, Erasure.REWRITE
    CORRECTIONS = "corrections", INTERNAL, "json", Rebuild.FROM_SPARE, Erasure.REWRITE
    MERGES = "merges", INTERNAL, "json", Rebuild.FROM_SPARE, Erasure.REWRITE
    CANDIDATES = "candidates", INTERNAL, schemas.CANDIDATES, Rebuild.FROM_SPARE, Erasure.REWRITE
    PERSON_IDS = "person_ids", INTERNAL, schemas.PERSON_IDS, Rebuild.FROM_SPARE, Erasure.REWRITE
    CHANGES = "changes", INTERNAL, schemas.CHANGES, Rebuild.FROM_SPARE, Erasure.REWRITE
    TOMBSTONES = "tombstones", INTERNAL, schemas.TOMBSTONES, Rebuild.FROM_SPARE, Erasure.KEEP
    CLUSTERS = "clusters", INTERNAL, schemas.CLUSTERS, Rebuild.FROM_CAST, Erasure.REWRITE
    PEOPLE = "people", INTERNAL, schemas.PEOPLE, Rebuild.FROM_CAST, Erasure.REWRITE
    APPEARANCES = "appearances", INTERNAL, schemas.APPEARANCES, Rebuild.FROM_CAST, Erasure.REWRITE
    REVIEW = "review", INTERNAL, schemas.REVIEW, Rebuild.FROM_CAST, Erasure.REWRITE
    SCENE_PEOPLE = (
        "scene_people",
        INTERNAL,
        schemas.SCENE_PEOPLE,
        Rebuild.FROM_CAST,
        Erasure.REWRITE,
    )
    SCREEN_TIME = "screen_time", INTERNAL, schemas.SCREEN_TIME, Rebuild.FROM_CAST, Erasure.REWRITE
    ROLES = "roles", INTERNAL, schemas.ROLES, Rebuild.FROM_CAST, Erasure.REWRITE
    # A series has it from its first link on.
    ROLE_FACES = (
        "role_faces",
        MODELS_ROOT,
        schemas.ROLE_FACES,
        Rebuild.FROM_EMBEDDINGS,
        Erasure.REWRITE,
    )
    GALLERY = "gallery", MODELS_ROOT, schemas.GALLERY, Rebuild.NEXT_CLUSTERING, Erasure.DELETE
    MAP = "map", MODELS_ROOT, schemas.MAP, Rebuild.NEXT_CLUSTERING, Erasure.DELETE
    METRIC = "metric", MODELS_ROOT, "pt", Rebuild.NEXT_CLUSTERING, Erasure.DELETE
    # Only format 1 has adapted weights.
    ADAPTED = "adapted", MODELS_ROOT, "pt", Rebuild.NEXT_CLUSTERING, Erasure.DELETE

    def folder(self, series: str) -> str:
        """Where the files of this kind lie, for every revision."""
        return f"{layout.partition(self.root, series)}/files"

    def path(self, series: str, key: str) -> str:
        """`key` is unique to one attempt at a commit."""
        return f"{self.folder(series)}/{key}.{self.suffix}"


class OtherFile(Enum):
    """What no manifest lists. Each has the folder that holds it, for a given series."""

    MANIFEST = layout.revisions, Rebuild.FROM_SPARE, Erasure.REWRITE
    CHECKPOINT = layout.rounds, Rebuild.NOT_NEEDED, Erasure.DELETE
    LABELLED_METRIC = layout.labelled, Rebuild.NOT_NEEDED, Erasure.DELETE
    REPORT = layout.reports, Rebuild.NOT_NEEDED, Erasure.DELETE
    JOURNAL = layout.journal, Rebuild.NOT_NEEDED, Erasure.REWRITE
    TURN = layout.turns, Rebuild.NOT_NEEDED, Erasure.KEEP
    ACTORS = layout.ACTOR_LISTS, Rebuild.FROM_SPARE, Erasure.REWRITE
    PHOTOGRAPHS = layout.PHOTOGRAPHS, Rebuild.NOT_NEEDED, Erasure.REWRITE
    WEIGHTS = layout.WEIGHTS, Rebuild.FROM_ORIGINAL, Erasure.KEEP
    LEDGER = layout.LEDGERS, Rebuild.NOT_NEEDED, Erasure.KEEP
    REPLY = layout.REPLIES, Rebuild.NOT_NEEDED, Erasure.KEEP

    @property
    def erasure(self) -> Erasure:
        """What `forget` does to these files."""
        return self.value[2]

    def folder(self, series: str) -> str:
        """Actors, weights, ledgers and replies have one folder for the whole store."""
        where = self.value[0]
        return where if isinstance(where, str) else where(series)


EPISODE_TABLES = ("episodes", "scenes", *(kind.value for kind in EpisodeFile if kind.is_public))
"""The public tables with a partition for each episode."""
SERIES_TABLES = tuple(name for name in schemas.PUBLIC if name not in EPISODE_TABLES)
EPISODE_ROOTS = tuple(dict.fromkeys(kind.root for kind in EpisodeFile))
TOP_LEVEL = {
    *schemas.PUBLIC,
    layout.ACTORS.split("/")[0],
    *EPISODE_ROOTS,
    *(kind.folder("any").split("/")[0] for kind in OtherFile),
    *(folder.split("/")[0] for folder in layout.STAGING_FOLDERS),
    layout.FORMAT,
}
"""The names that belong to a store, in its root. Users may keep other files beside them."""
