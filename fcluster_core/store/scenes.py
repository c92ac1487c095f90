"""Giving a series' episodes their scenes."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fcluster_core.cast.tables import visible_tubes
from fcluster_core.errors import CorruptFileError
from fcluster_core.scenes.given import SNAP_S, chapters_are_scenes, snapped
from fcluster_core.scenes.model import Origin, Scenes
from fcluster_core.scenes.segmentation import find_scenes
from fcluster_core.store.episodes import read_shots
from fcluster_core.store.same_footage import align_episodes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store


def with_scenes(store: Store, series: Series, only: Collection[str] | None = None) -> Series:
    """The series with scenes for its episodes, or for `only` some. Those that it has stay."""
    scenes = {}
    for name, video in series.videos.items():
        with suppress(FileNotFoundError, CorruptFileError):  # Damaged shots must not stop a commit.
            if name in series.scenes:
                scenes[name] = series.scenes[name]
            elif only is None or name in only:
                scenes[name] = (
                    given_scenes(store, series, name, video.chapters_s or (), "chapters")
                    if chapters_are_scenes(video)
                    else found_scenes(store, series, name)
                )
    return replace(series, scenes=scenes)


def with_scenes_renewed(
    store: Store, before: Series, after: Series, clustered: Iterable[str]
) -> Series:
    """Find these episodes' scenes again. Given ones stay for as long as they fit the video."""
    scenes = dict(after.scenes)
    for name in filter(scenes.__contains__, clustered):
        old, was, now = scenes.pop(name), before.episode(name), after.episode(name)
        with suppress(FileNotFoundError, CorruptFileError):
            if was.sha256 == now.sha256:
                scenes[name] = old  # It stays if the shots cannot be read.
                scenes[name] = (
                    found_scenes(store, after, name)
                    if old.origin == "found"
                    else given_scenes(store, after, name, old.bounds_s[:-1], old.origin)
                )
            elif old.origin == "csv":
                alignment = align_episodes(store, was, now)
                is_as_long = abs(old.bounds_s[-1] - after.videos[name].duration_s) <= SNAP_S
                if alignment.is_same_footage or is_as_long:
                    starts_s = alignment.moved(np.array(old.bounds_s[1:-1])).tolist()
                    scenes[name] = given_scenes(store, after, name, starts_s, old.origin)
    return with_scenes(store, replace(after, scenes=scenes))


def found_scenes(store: Store, series: Series, episode: str) -> Scenes:
    """By an episode's shots, and the people who are in them now."""
    shots = read_shots(store, series.episodes[episode])
    own = replace(series.cast, tubes=series.cast.where("episode", [episode]))
    people: list[set[str]] = [set() for _ in shots]
    for tube in visible_tubes(own, ["shot", "person_id"]).to_pylist():
        people[tube["shot"]].add(tube["person_id"])
    starts_s = [shots[first].start_s for first in find_scenes(shots, people)]
    return Scenes(bounds_s=(*starts_s, series.videos[episode].duration_s))


def given_scenes(
    store: Store, series: Series, episode: str, starts_s: Iterable[float], origin: Origin
) -> Scenes:
    """Scenes that start at these times, or on the cuts next to them."""
    cuts_s = [shot.start_s for shot in read_shots(store, series.episodes[episode])]
    return Scenes(
        bounds_s=snapped(starts_s, [*cuts_s, series.videos[episode].duration_s]), origin=origin
    )
