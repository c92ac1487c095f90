"""Taking an episode or a person out of a series' files, in the way that each kind prescribes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

import pyarrow.compute as pc

from fcluster_core.cast.corrections import forget
from fcluster_core.cast.model import TUBES, by_episode, is_in, without_tubes
from fcluster_core.cast.succession import replace_episode
from fcluster_core.store import layout, schemas
from fcluster_core.store.episodes import (
    CROP_GROUP_ROWS,
    crop_rows,
    read_box_tracks,
    read_crops,
    read_shots,
)
from fcluster_core.store.kinds import EPISODE_ROOTS, EpisodeFile, Erasure, OtherFile, SeriesFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import appending, opened, read_groups, read_table, write_table
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import Tombstones, tombstone_rows
from fcluster_core.tubes.forgotten import BoxTrack, black_out
from fcluster_core.video.shots import shot_at


def without_episode(store: Store, name: str, series: Series, episode: str) -> Series:
    """The series less an episode. It remembers the file's hash, so that later runs skip it."""
    record = series.episode(episode)
    return replace(
        series.without_models(),
        cast=replace_episode(series.cast, episode, TUBES.empty_table(), {})[0].settled(),
        episodes={other: e for other, e in series.episodes.items() if other != episode},
        removed={**series.removed, record.sha256: episode},
        # A metric that was trained on labels is the user's work, and only `forget` deletes it.
        purge=_leftovers(store, name, [episode], keep=[OtherFile.LABELLED_METRIC]),
    )


def without_person(store: Store, name: str, series: Series, person_id: str) -> Series:
    """Write the person's episodes again without them, and return the series of those files."""
    purge = _leftovers(store, name, {*series.episodes, *_ever_tracked(store, name)})
    tombstones, episodes = Tombstones.of(store, series), dict(series.episodes)
    for episode, tubes in by_episode(series.cast.where("person_id", [person_id])).items():
        old = episodes[episode]
        tracks = list(read_box_tracks(store, old, tubes).values())
        tombstones = tombstones.plus(tombstone_rows(store, episode, old.sha256, old, tracks))
        forgotten = old.dropped.get("forgotten", 0) + len(tubes)
        new = old.model_copy(
            update={
                "tombstones_key": tombstones.applying_to(episode, old.sha256).key,
                "tubes": old.tubes - len(tubes),
                "dropped": {**old.dropped, "forgotten": forgotten},
            }
        )
        files = {
            kind: _erase(store, old, kind, new.path_for(kind, name, episode), set(tubes), tracks)
            for kind in old.files
            if kind.erasure is not Erasure.DELETE
        }
        episodes[episode] = new.model_copy(update={"files": files})
    ids = series.cast.current
    return replace(
        tombstones.attached_to(series.without_models()),
        cast=forget(series.cast, person_id),
        episodes=episodes,
        forgotten=tuple(other for other in ids if person_id in (other, ids[other])),
        purge=purge,
    )


def _ever_tracked(store: Store, name: str) -> list[str]:
    """The episodes that have crops, with those that no run has got as far as publishing."""
    folders = store.names(layout.partition(EpisodeFile.CROPS.root, name))
    return list(map(layout.partition_value, folders))


def _leftovers(
    store: Store, name: str, episodes: Collection[str], keep: Collection[OtherFile] = ()
) -> list[str]:
    """The files to delete unless the new revision needs them, such as those of a run that died.

    They are listed before the commit: a writer at work on any of them then loses the race.
    """
    deleted = [kind for kind in OtherFile if kind.erasure is Erasure.DELETE and kind not in keep]
    folders = {kind.folder(name) for kind in deleted} | {kind.folder(name) for kind in SeriesFile}
    folders |= {layout.partition(root, name, e) for e in episodes for root in EPISODE_ROOTS}
    return [path for folder in sorted(folders) for path in store.walk(folder)]


def _erase(
    store: Store, old: Episode, kind: EpisodeFile, path: str, gone: set[str], tracks: list[BoxTrack]
) -> str:
    """Write one of an episode's files to `path` without these tubes. Return the path to use."""
    source = old.files[kind]
    match kind.erasure:
        case Erasure.KEEP:
            return source
        case Erasure.DROP_ROWS:
            with opened(store, source) as parquet:
                schema = parquet.schema_arrow
            with appending(store, path, schema) as append:
                for table in read_groups(store, source):
                    append(table.filter(pc.invert(is_in(table["tube_id"], gone))))
        case Erasure.DROP_TUBES:
            write_table(store, path, without_tubes(read_table(store, source), gone), kind.schema)
        case Erasure.BLACK_OUT:
            rewrite_crops(store, old, path, gone, tracks)
        case _:
            raise NotImplementedError(f"An episode's {kind} cannot be erased by {kind.erasure}.")
    return path


def rewrite_crops(
    store: Store, old: Episode, path: str, gone: set[str], erased: Sequence[BoxTrack]
) -> None:
    """Write an episode's crops without the tubes `gone`, and with the `erased` faces black."""
    shots, own = read_shots(store, old), read_box_tracks(store, old)
    with appending(store, path, schemas.CROPS, CROP_GROUP_ROWS) as append:
        for tubes, crops in read_crops(store, old):
            for tube, rows in groupby(zip(tubes, crops, strict=True), key=lambda row: row[0]):
                if tube not in gone:
                    track = own[tube]
                    shot = shot_at(shots, track.times_s[0])
                    others = [t for t in erased if shot.start_s <= t.times_s[0] < shot.end_s]
                    append(crop_rows(tube, [black_out(crop, track, others) for _, crop in rows]))
