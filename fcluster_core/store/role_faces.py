"""A few faces of each person who is linked to an actor, by which other series know that actor."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from fcluster_core.cast.exemplars import choose_exemplars
from fcluster_core.cast.model import Cast, by_episode, is_in
from fcluster_core.errors import CorruptFileError
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import layout, schemas
from fcluster_core.store.episodes import read_tube_means
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import read_table
from fcluster_core.store.series import Content, Series
from fcluster_core.store.store import Store


def role_faces(store: Store, series: Series, base: Manifest | None) -> Content:
    """The file for a new revision, which is that of `base` if nothing in it differs.

    A face whose episode is damaged is left out, so that it stops no commit.
    """
    cast, key, wanted = series.cast, series.recipe.embedder_key, _exemplars(series.cast)
    files = base.files if base and base.recipe.embedder_key == key else {}
    old = _read_if_whole(store, files.get(SeriesFile.ROLE_FACES))
    means = _means(old)
    if wanted - means.keys():
        means |= _means(_read_if_whole(store, files.get(SeriesFile.GALLERY)))
    for episode, tubes in by_episode(cast.where("tube_id", wanted - means.keys())).items():
        with suppress(FileNotFoundError, CorruptFileError):
            read = read_tube_means(store, series.episodes[episode], tubes)
            means.update({tube: mean.astype("<f2").tobytes() for tube, mean in read.items()})
    tubes = cast.where("tube_id", wanted & means.keys()).select(["tube_id", "person_id", "quality"])
    rows = [
        row
        | {"mean": means[row["tube_id"]], "quality": row["quality"] or 1, "embedder_key": key}
        | {"actor_id": cast.links[row["person_id"]]}
        for row in tubes.to_pylist()
    ]
    table = pa.Table.from_pylist(rows, schemas.ROLE_FACES)
    return files[SeriesFile.ROLE_FACES] if old is not None and table.equals(old) else table


def read_role_faces(store: Store) -> dict[str, pa.Table]:
    """Those of every series that has a link: one small file each, however long the series is."""
    paths = store.walk(layout.ROLE_FACES)
    names = (layout.partition_value(path.split("/")[-2]) for path in paths)
    return dict(zip(names, map_ahead(partial(read_table, store), paths), strict=True))


def _exemplars(cast: Cast) -> set[str]:
    """Some clear tubes of each linked person, chosen as for the people they are compared with."""
    tubes = cast.tubes.select(["tube_id", "person_id", "quality"])
    linked = tubes.filter(is_in(tubes["person_id"], cast.links))
    exemplars = choose_exemplars(replace(cast, tubes=linked, corrections=()))
    return {tube for some in exemplars.values() for tube in some}


def _read_if_whole(store: Store, path: str | None) -> pa.Table | None:
    with suppress(FileNotFoundError, CorruptFileError):
        return read_table(store, path) if path else None
    return None


def _means(table: pa.Table | None) -> dict[str, bytes]:
    return (
        dict(zip(table["tube_id"].to_pylist(), table["mean"].to_pylist(), strict=True))
        if table
        else {}
    )
