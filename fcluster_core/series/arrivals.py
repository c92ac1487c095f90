"""Bring tracked and embedded episodes into a series, before it is clustered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fcluster_core.advice import command
from fcluster_core.cast.model import TUBES
from fcluster_core.cast.succession import match_tubes, replace_episode
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.errors import ForgottenMeanwhileError
from fcluster_core.series.admit import Delivery, Outcome, check_after_decode, check_by_hash
from fcluster_core.store.episodes import read_boxes, read_tube_means
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import read_table
from fcluster_core.store.same_footage import match_across_files, same_footage
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import Tombstones


@dataclass
class Arrivals:
    """A series with its new episodes, whose tubes are still to be clustered."""

    series: Series
    fresh: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    """Corrected tubes that the new tracking has no counterpart of, described for the operator."""


def add_episodes(
    store: Store,
    series: Series,
    delivery: Delivery,
    embedder: Callable[[], Embedder],
    overwrite: bool,
) -> Arrivals:
    """Admit each episode once more, since another writer may have changed the series meanwhile."""
    arrivals = _follow_moves(series, delivery.moved)
    tombstones = Tombstones.of(store, series)
    for name, new in delivery.episodes.items():
        series = arrivals.series
        footage = series.footage
        old = footage.get(name)
        is_copy = bool(old and old.sha256 in delivery.superseded)
        outcome = check_by_hash(
            name, new.source, new.sha256, footage, series.removed, overwrite or is_copy
        )
        if outcome.action in ("skipped", "refused"):
            arrivals.outcomes.append(outcome)
            continue
        if old and outcome.action == "unchanged":
            new = new.model_copy(update={"source": old.source})
            outcome.action = "unchanged" if new == old else "reprocessed"
        elif old and is_copy:
            outcome.note = f"it is another copy of episode {name}, which was at {old.source}"
        elif twin := next(same_footage(store, new, _without(footage, name)), None):
            outcome.note = (
                f"it is the same footage as episode {twin}, so both count towards screen time; "
                f"{command('remove', 'remove-episode')} takes one out"
            )
        arrivals.outcomes.append(outcome := check_after_decode(outcome, new, old))
        if old and outcome.action == "refused":
            continue
        if new.files and new.tombstones_key != tombstones.applying_to(name, new.sha256).key:
            raise ForgottenMeanwhileError(
                f"A person in {name} was forgotten during this run. Run it again."
            )

        cast = series.cast
        if new.files and (
            not old or (old.tracking_key, old.splits) != (new.tracking_key, new.splits)
        ):
            matches = _matches(store, old, new, embedder) if old else {}
            tubes = read_table(store, new.files[EpisodeFile.TUBES], TUBES.names)
            cast, unmatched = replace_episode(cast, name, tubes, matches)
            arrivals.fresh.append(name)
            if (extended := tombstones.following(name, new.sha256)) != tombstones:
                series, tombstones = extended.attached_to(series), extended
            arrivals.unmatched += [
                f"{row['tube_id']} of {row['person_id']}, in {name} at {row['start_s']:.1f} s"
                for row in series.cast.where("tube_id", unmatched).to_pylist()
            ]
        removed = {sha256: was for sha256, was in series.removed.items() if sha256 != new.sha256}
        arrivals.series = replace(
            series, cast=cast, episodes={**series.episodes, name: new}, removed=removed
        )
    return arrivals


def _follow_moves(series: Series, moved: Mapping[str, str]) -> Arrivals:
    episodes, outcomes = dict(series.episodes), []
    for name, old in series.footage.items():
        if (source := moved.get(old.sha256, old.source)) != old.source:
            episodes[name] = old.model_copy(update={"source": source})
            note = f"it is episode {name}, which was at {old.source}"
            outcomes.append(Outcome(episode=name, source=source, action="moved", note=note))
    return Arrivals(replace(series, episodes=episodes), outcomes=outcomes)


def _without(episodes: Mapping[str, Episode], name: str) -> dict[str, Episode]:
    return {other: episode for other, episode in episodes.items() if other != name}


def _matches(
    store: Store, old: Episode, new: Episode, embedder: Callable[[], Embedder]
) -> dict[str, list[str]]:
    """Match by time and place. Another file may be another edit, so then faces must agree too."""
    if old.sha256 == new.sha256:
        return match_tubes(read_boxes(store, old), read_boxes(store, new))
    matches = match_across_files(store, old, new)
    if old.embedder_key != new.embedder_key:
        return matches if any(same_footage(store, new, {"old": old})) else {}
    means = read_tube_means(store, new, matches)
    means |= read_tube_means(store, old, {tube for tubes in matches.values() for tube in tubes})
    model = embedder()

    def alike(a: str, b: str) -> bool:
        first, second = model.comparable(np.array([means[a], means[b]]))
        return bool(1 - first @ second < model.prior.max_distance)

    return {
        tube: [other for other in others if alike(tube, other)] for tube, others in matches.items()
    }
