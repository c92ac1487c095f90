"""Score a stored series against a truth file."""

from collections import defaultdict
from statistics import mode

from fcluster_core.errors import FclusterError
from fcluster_core.evaluation.tracks import Track, cover, score_tracks
from fcluster_core.evaluation.truth import ReferenceBox, parse_truth
from fcluster_core.io.sources import open_source
from fcluster_core.io.urls import public_url
from fcluster_core.store.episodes import read_boxes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store


def _covered(
    store: Store, series: Series, truth_url: str, episodes: list[str]
) -> tuple[list[ReferenceBox], dict[Track, list[str]]]:
    """The truth for the given episodes, or else for all that it has, and the tubes on it."""
    name = public_url(truth_url)
    with open_source(truth_url) as file:
        truth = parse_truth(file.read(), name)
    truth = [row for row in truth if not episodes or row.episode in episodes]
    labelled = sorted({row.episode for row in truth if row.character})
    if unlabelled := sorted(set(episodes) - set(labelled)):
        raise FclusterError(f"{name} has no labels for episode {unlabelled[0]!r}.")
    if absent := [episode for episode in labelled if episode not in series.episodes]:
        raise FclusterError(
            f"{name} has episode {absent[0]!r}, and the series has {', '.join(series.episodes)}. "
            "Correct the file, or choose episodes with --episode."
        )
    faces = ((e, read_boxes(store, series.episodes[e])) for e in labelled if e in series.footage)
    return truth, cover(truth, faces)


def evaluate(store: Store, series: Series, truth_url: str, episodes: list[str]) -> dict[str, float]:
    """Score the series' people."""
    tubes = series.cast.tubes
    people = dict(zip(tubes["tube_id"].to_pylist(), tubes["person_id"].to_pylist(), strict=True))
    return score_tracks(*_covered(store, series, truth_url, episodes), people)


def tube_characters(
    store: Store, series: Series, truth_url: str, episodes: list[str]
) -> dict[str, str]:
    """The character of each tube that lies on labelled boxes: that of most of them."""
    truth, covering = _covered(store, series, truth_url, episodes)
    characters = {(row.episode, row.track): row.character for row in truth}
    votes = defaultdict(list)
    for track, tubes in covering.items():
        for tube in tubes:
            votes[tube].append(characters[track])
    return {tube: mode(own) for tube, own in votes.items()}
