"""The columns of every table. docs/tables.md says what they mean."""

import pyarrow as pa

from fcluster_core.cast import model


def _required(**types: pa.DataType) -> list[pa.Field]:
    return [pa.field(name, type_, nullable=False) for name, type_ in types.items()]


def _nullable(**types: pa.DataType) -> list[pa.Field]:
    return [pa.field(name, type_) for name, type_ in types.items()]


_TEXT, _COUNT, _SECONDS, _REAL = pa.string(), pa.int64(), pa.float64(), pa.float32()
_BOX = _required(x1=_REAL, y1=_REAL, x2=_REAL, y2=_REAL)

EPISODES = pa.schema(
    _required(source=_TEXT, sha256=_TEXT, status=_TEXT)
    + _nullable(reason=_TEXT, frames=_COUNT, duration_s=_SECONDS, frame_rate=pa.float64())
    + _nullable(start_timecode=_TEXT, width=_COUNT, height=_COUNT, offset_s=_SECONDS)
)
SHOTS = pa.schema(_required(shot=_COUNT, start_s=_SECONDS, end_s=_SECONDS, signature=pa.binary()))
SCENES = pa.schema(_required(scene=_COUNT, start_s=_SECONDS, end_s=_SECONDS))
FACES = pa.schema(
    _required(tube_id=_TEXT, frame=_COUNT, time_s=_SECONDS)
    + _BOX
    + _required(score=_REAL, detected=pa.bool_())
)
CLUSTERS = pa.schema(
    _required(episode=_TEXT, tube_id=_TEXT, start_s=_SECONDS, end_s=_SECONDS)
    + _nullable(person_id=_TEXT, person_name=_TEXT, confidence=_REAL)
    + _required(hidden=pa.bool_(), revision=_COUNT, shot=_COUNT, scene=_COUNT)
)
PEOPLE = pa.schema(
    _required(person_id=_TEXT)
    + _nullable(person_name=_TEXT)
    + _required(tubes=_COUNT, episodes=_COUNT, screen_time_s=_SECONDS, revision=_COUNT)
)
APPEARANCES = pa.schema(
    _required(episode=_TEXT, person_id=_TEXT)
    + _nullable(person_name=_TEXT)
    + _required(start_s=_SECONDS, end_s=_SECONDS, revision=_COUNT, confidence=_REAL)
)
SCENE_PEOPLE = pa.schema(
    _required(episode=_TEXT, scene=_COUNT, person_id=_TEXT)
    + _nullable(person_name=_TEXT)
    + _required(screen_time_s=_SECONDS, revision=_COUNT)
)
SCREEN_TIME = pa.schema(
    _required(episode=_TEXT, person_id=_TEXT)
    + _nullable(person_name=_TEXT)
    + _required(screen_time_s=_SECONDS, share=pa.float64(), first_s=_SECONDS, last_s=_SECONDS)
    + _required(revision=_COUNT)
)
ROLES = pa.schema(_required(person_id=_TEXT, actor_id=_TEXT, revision=_COUNT))
RECIPES = pa.schema(
    _required(detector=_TEXT, model=_TEXT) + _nullable(weights_name=_TEXT, weights_sha256=_TEXT)
)
ACTORS = pa.schema(_required(actor_id=_TEXT, actor_name=_TEXT) + _nullable(external_id=_TEXT))
"""The one public table that is of the whole store."""
PERSON_IDS = pa.schema(_required(person_id=_TEXT) + _nullable(current_id=_TEXT))
REVIEW = pa.schema(
    _required(rank=_COUNT, kind=_TEXT)
    + _nullable(episode=_TEXT, tube_id=_TEXT, person_id=_TEXT, other_person_id=_TEXT)
    + _required(probability=_REAL, screen_time_s=_SECONDS, revision=_COUNT)
)
CHANGES = pa.schema(
    _required(revision=_COUNT, time=pa.timestamp("us", "UTC"), kind=_TEXT)
    + _nullable(episode=_TEXT, person_id=_TEXT)
)


def vectors(size: int, type_: pa.DataType = _REAL) -> pa.DataType:
    """The type of a column of vectors."""
    return pa.list_(type_, size)


def embeddings(size: int) -> pa.Schema:
    """The public table of embeddings, whose size depends on the model."""
    return pa.schema(_required(tube_id=_TEXT, frame=_COUNT, quality=_REAL, embedding=vectors(size)))


PUBLIC = {
    "episodes": EPISODES,
    "shots": SHOTS,
    "scenes": SCENES,
    "faces": FACES,
    "embeddings": embeddings(0),  # The size is that of the series' model.
    "clusters": CLUSTERS,
    "people": PEOPLE,
    "appearances": APPEARANCES,
    "person_ids": PERSON_IDS,
    "changes": CHANGES,
    "review": REVIEW,
    "scene_people": SCENE_PEOPLE,
    "screen_time": SCREEN_TIME,
    "roles": ROLES,
    "recipes": RECIPES,
}

# Internal tables.

TUBES, CANDIDATES = model.TUBES, model.CANDIDATES
_KEYFRAMES = _nullable(keyframe_times_s=pa.list_(_SECONDS), keyframes=pa.binary())
"""Miniatures of a few frames, by which the footage is recognised in another edit."""
STORED_SHOTS = pa.schema([*SHOTS, *_KEYFRAMES])
CROPS = pa.schema(
    _required(tube_id=_TEXT, frame=_COUNT, jpeg=pa.binary(), box=vectors(4), landmarks=vectors(10))
    + _required(score=_REAL)
    + _nullable(portrait=pa.binary(), outfit=pa.binary())
)
FEATURES = pa.field("features", pa.binary(), nullable=False)
"""Follows the columns of `embeddings`: the last layer's input, as little-endian float16."""
MAP = pa.schema(_required(tube_id=_TEXT, before=vectors(2), after=vectors(2), tsne=vectors(2)))
TOMBSTONES = pa.schema(
    _required(sha256=_TEXT, episodes=pa.list_(_TEXT), files=pa.list_(_TEXT))
    + _required(time_s=pa.list_(_SECONDS), **{side.name: pa.list_(_REAL) for side in _BOX})
    + _required(width=_COUNT, height=_COUNT)
    + _KEYFRAMES
)
"""A row for each forgotten tube, as it was in the file `sha256`. It applies to every video that
has one of the ids in `episodes`, or one of the hashes in `files`."""
GALLERY = pa.schema(_required(tube_id=_TEXT, mean=pa.binary()))
"""Exemplar tubes, with their mean base embeddings as little-endian float16."""
ROLE_FACES = pa.schema(
    [*GALLERY, *_required(quality=_REAL, person_id=_TEXT, actor_id=_TEXT, embedder_key=_TEXT)]
)
"""The same for the people who are linked to an actor."""
PHOTOGRAPHS = pa.schema(
    _required(actor_id=_TEXT, jpeg=pa.binary(), box=vectors(4), landmarks=vectors(10), score=_REAL)
)
"""The faces in the photographs that were given of actors, as crops."""
