"""Before any work: the models and the settings of a run."""

import hashlib
from dataclasses import dataclass, field
from functools import partial

from fcluster_core.advice import command, option
from fcluster_core.embedding.weights import DEFAULT_WEIGHTS, NAMED_WEIGHTS, fetch_weights
from fcluster_core.errors import FclusterError, UsageError, WeightsError
from fcluster_core.io.cache import built
from fcluster_core.io.model_files import read_model
from fcluster_core.io.urls import as_text, public_url
from fcluster_core.series.choices import ModelChoices, check_unchanged, chosen_model, resolve
from fcluster_core.settings import Model
from fcluster_core.store import layout
from fcluster_core.store.detectors import detector_path
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.manifest import Manifest, Recipe
from fcluster_core.store.store import Store


@dataclass
class Prepared:
    """A run's recipe, with the bytes of the models that the store may not have yet."""

    recipe: Recipe
    weights: bytes | None = field(default=None, repr=False)
    detector: bytes | None = field(default=None, repr=False)

    def keep_detector(self, store: Store) -> None:
        """Workers and later commands read the detector from the store."""
        if self.detector and (path := detector_path(self.recipe.tracking)):
            store.initialise()
            store.write(path, self.detector)

    def keep_weights(self, store: Store) -> None:
        """Call this once there is something to embed, so that a refused run leaves no copy."""
        if self.weights and self.recipe.weights_sha256:
            store.keep_weights(self.recipe.weights_sha256, self.weights)
            self.weights = None  # They take 100 MB, and are read from the store from now on.


def prepare(
    store: Store,
    head: Manifest | None,
    choices: ModelChoices,
    *,
    retrack: bool,
    recluster: bool,
) -> Prepared:
    """Settle the recipe, and fail now if it cannot be carried out. Writes nothing to the store."""
    remembered = head.recipe if head and head.footage else None
    model = chosen_model(choices, remembered)
    known = remembered.weights_sha256 if remembered and remembered.model == model else None
    wanted = choices.weights or (None if known else DEFAULT_WEIGHTS.get(model))
    if remembered and known and wanted in NAMED_WEIGHTS and wanted == remembered.weights_name:
        wanted = None if store.exists(layout.weights(known)) else wanted
    if model == "onnx" and not (wanted or known):
        raise UsageError(
            f"The model onnx needs {option('weights')}: the path or URL of an ONNX file."
        )

    data, identity = None, None
    if wanted and model != "lbp":
        data = fetch_weights(wanted, choices.models)
        identity = as_text(public_url(wanted)).rpartition("/")[2], hashlib.sha256(data).hexdigest()
        # Named weights have been checked by their hash, which needs no torch.
        if identity[1] != known and NAMED_WEIGHTS.get(wanted) != model:
            built(f"{identity[1]}.fits-{model}", partial(_check_weights, model, wanted, data))
    recipe = resolve(choices, remembered, identity)
    if remembered:
        check_unchanged(remembered, recipe, retrack=retrack, recluster=recluster)
    if source := choices.model_dump().get("metric_from"):
        _check_metric(store, source, recipe)
    copy = detector_path(recipe.tracking)
    lacking = copy and not is_whole(store, copy)
    detector = read_model(recipe.tracking.detector, choices.models) if lacking else None
    return Prepared(recipe, data, detector)


# These two load torch, which a run that only waits for its workers seldom needs.


def _check_weights(model: Model, name: str, data: bytes) -> bytes:
    """The empty result marks the weights as checked in the machine's cache."""
    from fcluster_core.embedding.models import build_embedder
    from fcluster_core.runtime.device import choose_device

    try:
        build_embedder(model, data, choose_device("cpu"))
    except WeightsError as error:
        raise WeightsError(f"The weights {public_url(name)} cannot be used: {error}.") from error
    return b""


def _check_metric(store: Store, source: str, recipe: Recipe) -> None:
    from fcluster_core.store.metrics import read_labelled_metric

    if not read_labelled_metric(store, source, recipe):
        raise FclusterError(
            f"The series {source!r} has no metric for these weights. "
            f"Make one with {command('train-metric', 'train-metric')}."
        )
