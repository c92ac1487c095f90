"""Score a stored series against a truth file."""

from fcluster_core.errors import FclusterError
from fcluster_core.evaluation.tracks import cover, score_tracks
from fcluster_core.evaluation.truth import parse_truth
from fcluster_core.sources import open_source, public_url
from fcluster_core.store.commits import Series
from fcluster_core.store.episodes import read_places
from fcluster_core.store.store import Store


def evaluate(store: Store, series: Series, truth_url: str, episodes: list[str]) -> dict[str, float]:
    """Score the given episodes, or else all that the truth file has."""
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
    faces = ((e, read_places(store, series.episodes[e])) for e in labelled if e in series.footage)
    tubes = series.cast.tubes
    people = dict(zip(tubes["tube_id"].to_pylist(), tubes["person_id"].to_pylist(), strict=True))
    return score_tracks(truth, cover(truth, faces), people)
