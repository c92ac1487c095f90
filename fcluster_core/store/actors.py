"""The store's list of actors, and the faces in their photographs.

Lists are numbered like revisions, so of two writers one must try again. Only the newest is kept,
so an actor who leaves it is erased at once.
"""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
from pydantic import ValidationError

from fcluster_core.cast.actors import Actors
from fcluster_core.cast.model import is_in
from fcluster_core.errors import CorruptFileError, StoreError
from fcluster_core.store import layout, schemas
from fcluster_core.store.copies import Original
from fcluster_core.store.manifest import FORMAT_VERSION
from fcluster_core.store.parquet import read_table, to_matrix, write_table
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop

Photographs = Mapping[str, Sequence[Crop]]
"""By actor id."""


def read_actors(store: Store) -> Actors:
    """The newest list."""
    return _newest(store)[1]


def change_actors(store: Store, change: Callable[[Actors], tuple[Actors, Photographs]]) -> Actors:
    """Apply `change` to the newest list, and again whenever another writer gets in first.

    It returns the new list and any new photographs, and must change nothing the second time.
    """
    while True:
        number, before = _newest(store)
        after, added = change(before)
        try:
            if added or before.by_id.keys() - after.by_id:
                after = _with_photographs(store, after, added, number + 1)
        except FileNotFoundError:
            continue  # Another writer has replaced them.
        if after == before:
            break
        store.initialise()
        data = after.model_dump_json().encode()
        # A slow writer finds its number free if that list has been deleted since.
        if store.create(_path(number + 1), data) and _newest(store) == (number + 1, after):
            break
    tidy_actors(store)
    return after


def read_photographs(store: Store, actors: Actors) -> dict[str, list[Crop]]:
    """The faces, by actor id."""
    table = (
        read_table(store, actors.photographs)
        if actors.photographs
        else schemas.PHOTOGRAPHS.empty_table()
    )
    boxes, landmarks = to_matrix(table["box"]), to_matrix(table["landmarks"]).reshape(-1, 5, 2)
    crops: dict[str, list[Crop]] = {}
    for n, row in enumerate(table.select(["actor_id", "jpeg", "score"]).to_pylist()):
        crop = Crop(0, row["jpeg"], boxes[n], landmarks[n], row["score"], None)
        crops.setdefault(row["actor_id"], []).append(crop)
    return crops


def tidy_actors(store: Store) -> None:
    """Mend the newest list's twin and its public copy, and delete all that is older."""
    while (store.format() or 0) >= FORMAT_VERSION:
        number, actors = _newest(store)
        twins = (_path(number), _path(number) + layout.SPARE)
        for path in twins if number else ():
            if _read(store, path) is None:
                store.write(path, actors.model_dump_json().encode())
        Original("actors", None, actors.rows).copy_to(store, layout.ACTORS)
        for path in (
            (*store.walk(layout.ACTOR_LISTS), *store.walk(layout.PHOTOGRAPHS)) if number else ()
        ):
            if 0 < _number(path) <= number and path not in (*twins, actors.photographs):
                store.delete(path)
        if _newest(store)[0] == number:
            return


def _with_photographs(store: Store, actors: Actors, added: Photographs, number: int) -> Actors:
    """Write the faces of those who are in the list, if they differ. None is there twice."""
    stored, is_whole = schemas.PHOTOGRAPHS.empty_table(), True
    try:
        stored = read_table(store, actors.photographs) if actors.photographs else stored
    except (FileNotFoundError, CorruptFileError):
        if _newest(store)[0] >= number:
            raise FileNotFoundError from None
        is_whole = False  # They are lost, which must stop neither new ones nor an erasure.
    rows = stored.filter(is_in(stored["actor_id"], actors.by_id)).to_pylist()
    rows += [
        {
            "actor_id": actor,
            "jpeg": c.jpeg,
            "box": c.box.tolist(),
            "landmarks": c.landmarks.ravel().tolist(),
            "score": c.score,
        }
        for actor, crops in added.items()
        for c in crops
    ]
    distinct = {(row["actor_id"], row["jpeg"]): row for row in rows}
    table = pa.Table.from_pylist(list(distinct.values()), schemas.PHOTOGRAPHS)
    if is_whole and table.equals(stored):
        return actors
    path = (
        f"{layout.PHOTOGRAPHS}/{number:08d}.{uuid.uuid4().hex[:12]}.parquet" if distinct else None
    )
    if path:
        store.initialise()
        write_table(store, path, table, schemas.PHOTOGRAPHS)
    return actors.model_copy(update={"photographs": path})


def _newest(store: Store) -> tuple[int, Actors]:
    tried = None
    while number := max(map(_number, store.names(layout.ACTOR_LISTS)), default=0):
        if actors := _read(store, _path(number)) or _read(store, _path(number) + layout.SPARE):
            return number, actors
        if number == tried:
            raise StoreError(
                f"{store.location(_path(number))} is corrupt, with no good second copy. "
                "Restore it from a backup."
            )
        tried = number
    return 0, Actors()


def _read(store: Store, path: str) -> Actors | None:
    with suppress(FileNotFoundError, ValidationError):
        return Actors.model_validate_json(store.read(path))
    return None


def _path(number: int) -> str:
    return f"{layout.ACTOR_LISTS}/{number:08d}.json"


def _number(path: str) -> int:
    """That of the list which a file belongs to, or 0 for a file that is not ours."""
    stem = path.rpartition("/")[2].partition(".")[0]
    return int(stem) if stem.isdecimal() else 0
