"""Listing a series' scenes, and replacing them with a user's own."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from fcluster_core.cast.tables import appearances, names_of, scene_people
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.sources import read_source
from fcluster_core.io.urls import public_url
from fcluster_core.report.exports import Row, scene_cues
from fcluster_core.scenes.given import parse_boundaries
from fcluster_core.scenes.model import SceneIndex, Scenes
from fcluster_core.store.commits import amend
from fcluster_core.store.manifest import Episode
from fcluster_core.store.scenes import found_scenes, given_scenes, with_scenes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store


def list_scenes(store: Store, series: Series, episodes: Collection[str] = ()) -> list[Row]:
    """The scenes of some episodes or of all, each with its `people` and its `origin`."""
    names = series.chosen(episodes)
    scenes = with_scenes(store, series, names).all_scenes
    cast = replace(series.cast, tubes=series.cast.where("episode", names))
    table = scene_people(appearances(cast), SceneIndex(scenes))
    table = table.append_column("person_name", names_of(cast, table["person_id"]))
    cues = scene_cues({name: scenes[name] for name in names}, table)
    return [cue | {"origin": scenes[cue["episode"]].origin} for cue in cues]


def set_scenes(
    store: Store,
    series: str,
    csv: str | None = None,
    chapters: bool = False,
    episodes: Sequence[str] = (),
) -> str:
    """Take scenes from a CSV at a path or URL, or from the chapters. With neither, find them."""
    if csv is not None and chapters:
        raise UsageError("Scenes come from a CSV or from the chapters, and not from both.")
    if csv is not None:
        return set_scenes_from_csv(store, series, read_source(csv), public_url(csv), episodes)

    def from_chapters(state: Series) -> dict[str, Scenes]:
        starts_s = {name: _chapters(state.episodes[name]) for name in state.chosen(episodes)}
        lacking = [name for name, times_s in starts_s.items() if not times_s]
        if lacking and (episodes or len(lacking) == len(starts_s)):
            raise FclusterError(f"The video of {lacking[0]} has no chapters. Nothing was changed.")
        return {e: given_scenes(store, state, e, s, "chapters") for e, s in starts_s.items() if s}

    def found(state: Series) -> dict[str, Scenes]:
        return {name: found_scenes(store, state, name) for name in state.chosen(episodes)}

    return _replace_scenes(store, series, from_chapters if chapters else found)


def set_scenes_from_csv(
    store: Store, series: str, data: bytes, label: str, episodes: Sequence[str] = ()
) -> str:
    """Of the episodes that the file names, all or only `episodes`. `label` is for errors."""

    def given(state: Series) -> dict[str, Scenes]:
        chosen = state.chosen(episodes)
        starts_s = parse_boundaries(
            data, label, state.videos, chosen[0] if len(chosen) == 1 else None
        )
        if lacking := [name for name in episodes if name not in starts_s]:
            raise FclusterError(f"{label} has no scene of {lacking[0]}.")
        return {
            e: given_scenes(store, state, e, starts_s[e], "csv") for e in chosen if e in starts_s
        }

    return _replace_scenes(store, series, given)


def _replace_scenes(store: Store, series: str, make: Callable[[Series], dict[str, Scenes]]) -> str:
    made: dict[str, Scenes] = {}

    def change(before: Series) -> Series:
        nonlocal made
        made = make(before)
        return replace(before, scenes=before.scenes | made)

    amend(store, series, change)
    count = sum(len(scenes.bounds_s) - 1 for scenes in made.values())
    where = next(iter(made)) if len(made) == 1 else f"{len(made)} episodes"
    return f"There {'is now 1 scene' if count == 1 else f'are now {count} scenes'} in {where}."


def _chapters(episode: Episode) -> Sequence[float]:
    """Format 1 did not record them, so then the video is opened."""
    if episode.video and episode.video.chapters_s is not None:
        return episode.video.chapters_s
    from fcluster_core.series.playback import source_chapters  # This loads the decoder.

    return source_chapters(episode)
