"""Read all that a clustering needs to know of its tubes."""

from collections.abc import Iterator, Mapping, Sequence

from fcluster_core.arrays import Floats
from fcluster_core.cast.binding import constraints
from fcluster_core.cast.model import by_episode
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.embedding.disagreement import stray_crops
from fcluster_core.embedding.embedded import tube_means
from fcluster_core.embedding.embedder import Embedder, Trainable
from fcluster_core.fingerprint import fingerprint
from fcluster_core.series.context import read_context
from fcluster_core.store.episodes import read_embedded, read_embedded_crops
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop
from fcluster_core.verification.faces import Faces


class ClusteringInputs:
    """The `free` tubes of some episodes, and the `known` tubes, each of which keeps its person.

    Where a tube's crops disagree, those of its weaker side are replaced with the others.
    """

    def __init__(
        self,
        store: Store,
        series: Series,
        episodes: Sequence[str],
        free: Sequence[str],
        known: Mapping[str, str],
        embedder: Embedder,
    ) -> None:
        self._store, self._embedder, self._settings = store, embedder, series.recipe.clustering
        tubes = by_episode(series.cast.where("tube_id", [*free, *known]))
        self._wanted = [(series.episodes[episode], ids) for episode, ids in tubes.items()]
        self.ids, tube_of_crop, stored = read_embedded(store, self._wanted)
        self._stored = stored
        self._strays, self._stand_ins = stray_crops(
            embedder.comparable(stored.embeddings), tube_of_crop, stored.quality, embedder.prior
        )
        stored.embeddings[self._strays] = stored.embeddings[self._stand_ins]
        self.mixed = tube_of_crop[self._strays]
        """The tubes whose crops disagree."""
        bindings = constraints(series.cast, self.ids, known, self._settings.min_shared_frames)
        context = read_context(store, series, self.ids, episodes)
        self.evidence = Evidence(tube_of_crop, stored.quality, *bindings, embedder.prior, context)
        self.key = fingerprint(
            [episode.files[EpisodeFile.EMBEDDINGS] for episode, _ in self._wanted],
            self.ids,
            [binding.tolist() for binding in bindings],
            self._settings.model_dump(),
            series.people,
        )
        """The same for inputs that give the same clustering."""

    def trainable(self) -> Trainable:
        """The part of the network to adapt, and each crop's input to it."""
        trainable = self._embedder.trainable(self._settings.depth, self._stored, self._crops)
        trainable.inputs[self._strays] = trainable.inputs[self._stand_ins]
        return trainable

    def faces(self) -> Faces:
        """The crops as verification compares them. They are large, so they are not kept."""
        vectors = self._embedder.comparable(self._stored.embeddings)
        return Faces(vectors, self.evidence.tube_of_crop, self._stored.quality)

    def means(self) -> Floats:
        """Each tube's mean embedding, before any adaptation."""
        return tube_means(self._stored.embeddings, self.evidence.tube_of_crop, self._stored.quality)

    def _crops(self) -> Iterator[list[Crop]]:
        for episode, ids in self._wanted:
            yield from read_embedded_crops(self._store, episode, ids)
