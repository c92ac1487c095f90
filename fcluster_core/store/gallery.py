"""The exemplars' mean embeddings, cached with each clustering and topped up after corrections."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from fcluster_core.arrays import Floats
from fcluster_core.cast.exemplars import Gallery, choose_exemplars
from fcluster_core.cast.model import by_episode
from fcluster_core.store import schemas
from fcluster_core.store.episodes import read_tube_means
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.parquet import from_halves, read_table, to_halves
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store


def read_gallery(
    store: Store,
    series: Series,
    without: Collection[str] = (),
    at_hand: Mapping[str, Floats] | None = None,
) -> Gallery:
    """The present cast's gallery. It starts from the means `at_hand`, or else from the cache."""
    exemplars = choose_exemplars(series.cast, without)
    means = dict(at_hand or {})
    if at_hand is None and isinstance(path := series.attachments.get(SeriesFile.GALLERY), str):
        cached = read_table(store, path)
        means.update(zip(cached["tube_id"].to_pylist(), from_halves(cached["mean"]), strict=True))
    missing = [tube for tubes in exemplars.values() for tube in tubes if tube not in means]
    for episode, tubes in by_episode(series.cast.where("tube_id", missing)).items():
        means.update(read_tube_means(store, series.episodes[episode], tubes))
    return Gallery(exemplars, means)


def gallery_table(gallery: Gallery) -> pa.Table:
    """A gallery that is not empty, as the `gallery` attachment."""
    return pa.table([gallery.tubes, to_halves(gallery.vectors)], schemas.GALLERY)
