"""Add embedded episodes to a series, cluster, and publish one revision."""

from dataclasses import dataclass, replace
from functools import partial

from pydantic import BaseModel

from fcluster_core.errors import FclusterError, ForgottenMeanwhileError
from fcluster_core.series.admit import Delivery, Outcome
from fcluster_core.series.choices import check_unchanged
from fcluster_core.series.steps import RunStep, run_directly
from fcluster_core.settings import DeviceName
from fcluster_core.store.commits import commit
from fcluster_core.store.manifest import Episode, Manifest, Recipe
from fcluster_core.store.migrations import read_tombstones
from fcluster_core.store.scenes import with_scenes_renewed
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store


@dataclass(frozen=True)
class RunOptions:
    """The options of `fcluster run` that a series does not remember."""

    people: int | None = None
    replace: bool = False
    recluster: bool = False
    retrack: bool = False


class Published(BaseModel):
    """The revision that now stands, and what became of each episode."""

    revision: int = 0
    outcomes: list[Outcome] = []
    unmatched: list[str] = []


def publish(
    store: Store,
    series: str,
    delivery: Delivery,
    recipe: Recipe,
    options: RunOptions,
    device: DeviceName,
    run_step: RunStep = run_directly,
) -> Published:
    """Link the episodes' tubes to the series' people. A change of nothing makes no revision."""
    # These load torch, which a run that only waits for its workers does not need.
    from fcluster_core.runtime.device import choose_device
    from fcluster_core.series.arrivals import add_episodes
    from fcluster_core.series.cluster import Clusterer
    from fcluster_core.store.models import load_embedder

    chosen, people, episodes = choose_device(device), options.people, delivery.episodes
    embedder = partial(load_embedder, store, recipe, chosen)
    clusterer, published = Clusterer(store, series, chosen, run_step), Published()

    def change(before: Series | None) -> Series:
        start = before or Series(recipe)
        if start.footage:
            check_unchanged(
                start.recipe, recipe, retrack=options.retrack, recluster=options.recluster
            )
        arrivals = add_episodes(
            store, replace(start, recipe=recipe), delivery, embedder, options.replace
        )
        published.outcomes, published.unmatched = arrivals.outcomes, arrivals.unmatched
        after = arrivals.series
        if any(episode.embedder_key != recipe.embedder_key for episode in after.footage.values()):
            raise FclusterError(
                "Not every episode is embedded with these weights yet. Run it again."
            )

        # A number of people is a fact about the whole series, and only about it as it is now.
        count_applies = people is not None and (people != start.people or arrivals.fresh)
        whole = options.recluster or count_applies
        if not (whole or arrivals.fresh) or not len(after.cast.tubes):
            after = replace(after, cast=after.cast.settled())
            return (
                with_scenes_renewed(store, start, after, arrivals.fresh)
                if arrivals.fresh
                else after
            )
        if recipe.embedder_key != start.recipe.embedder_key:
            after = after.without_models()
        names = list(after.footage) if whole else arrivals.fresh
        after = clusterer.cluster(replace(after, people=people), names, embedder())
        after = with_scenes_renewed(store, start, after, names)
        return start if replace(after, attachments=start.attachments) == start else after

    try:
        published.revision = commit(store, series, change, is_slow=True).revision
    except ForgottenMeanwhileError:
        clusterer.discard_checkpoints()
        _discard_outdated(store, series, episodes)
        raise
    clusterer.discard_checkpoints()
    if unsplit := [path for name, e in episodes.items() for path in e.unsplit_paths(series, name)]:
        _discard(store, store.require(series), unsplit)
    return published


def _discard_outdated(store: Store, series: str, episodes: dict[str, Episode]) -> None:
    """Delete what this run made of a forgotten face. `forget` could not see files to come."""
    head = store.require(series)
    tombstones = read_tombstones(store, head)
    for name, episode in episodes.items():
        if episode.tombstones_key != tombstones.applying_to(name, episode.sha256).key:
            _discard(store, head, [*episode.files.values(), *episode.unsplit_paths(series, name)])


def _discard(store: Store, head: Manifest, paths: list[str]) -> None:
    """Delete those of these files that the newest revision does not need."""
    for path in set(paths) - head.paths():
        store.delete(path)
