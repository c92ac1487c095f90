"""A run's choice of settings, and how it meets what a series remembers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from fcluster_core.advice import advice, option
from fcluster_core.embedding.weights import NAMED_WEIGHTS
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.urls import public_url
from fcluster_core.settings import ClusteringSettings, Model, TrackingSettings
from fcluster_core.store.manifest import Recipe


class ModelChoices(BaseModel):
    """Which model. Whatever is left out is as the series remembers it, or else the default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: Model | None = Field(None, description="The face model. Default: facenet.")
    weights: str | None = Field(
        None,
        description="The face model's weights: a path, a URL or, for facenet, vggface2 (the "
        "default) or casia-webface.",
    )
    models: str | None = Field(
        None, description="A folder in which to look for published models before downloading them."
    )


def _optional(settings: type[BaseModel]) -> dict[str, Any]:
    fields = {}
    for name, info in settings.model_fields.items():
        checked: Any = (
            Annotated[(info.annotation, *info.metadata)] if info.metadata else info.annotation
        )
        default = "" if info.default in (None, "") else f" Default: {str(info.default).lower()}."
        fields[name] = (checked | None, Field(None, description=f"{info.description}{default}"))
    return fields


if TYPE_CHECKING:
    Choices = ModelChoices
else:  # with every setting beside the model, each optional
    Choices = create_model(
        "Choices",
        __base__=ModelChoices,
        **_optional(TrackingSettings),
        **_optional(ClusteringSettings),
    )


def to_choices(settings: Mapping[str, Any]) -> Choices:
    """Check the settings' names and ranges."""
    try:
        return Choices(**settings)
    except ValidationError as error:
        faults = (
            f"{fault['loc'][0]} = {fault['input']}: {fault['msg'].lower()}."
            for fault in error.errors()
        )
        raise UsageError(" ".join(faults)) from error


def plain_type(key: str) -> Any:
    """A choice's type, without its range."""
    fields = (
        ModelChoices.model_fields | TrackingSettings.model_fields | ClusteringSettings.model_fields
    )
    return fields[key].annotation


def chosen_model(choices: ModelChoices, remembered: Recipe | None) -> Model:
    """Where no model is named, weights imply theirs."""
    known = remembered.model if remembered else "facenet"
    if choices.model or not choices.weights:
        return choices.model or known
    if public_url(choices.weights).lower().endswith(".onnx"):
        return "sface" if known == "sface" else "onnx"
    return NAMED_WEIGHTS.get(choices.weights, "facenet")


def resolve(
    choices: ModelChoices, remembered: Recipe | None, weights: tuple[str, str] | None
) -> Recipe:
    """Lay the choices over what is remembered. `weights` is the name and SHA-256 of chosen ones."""
    given = choices.model_dump(exclude_none=True)

    def over(settings: BaseModel) -> dict[str, Any]:
        return {name: given.get(name, value) for name, value in settings}

    model = chosen_model(choices, remembered)
    name, sha256 = weights or (None, None)
    if remembered and model == remembered.model and sha256 in (None, remembered.weights_sha256):
        name, sha256 = remembered.weights_name, remembered.weights_sha256
    tracking = remembered.tracking if remembered else TrackingSettings()
    if given.get("detector", tracking.detector) != tracking.detector:
        # The smallest face that suited one detector would hold another back.
        tracking = tracking.model_copy(update={"min_face_px": None})
    recipe = Recipe(
        model=model,
        weights_name=name,
        weights_sha256=sha256,
        tracking=TrackingSettings(**over(tracking)),
        clustering=ClusteringSettings(
            **over(remembered.clustering if remembered else ClusteringSettings())
        ),
    )
    if model != "facenet" and recipe.clustering.depth not in ("none", "last-layer"):
        raise UsageError(
            f"The {model} model has only a last layer to train, "
            f"so {option('depth')} cannot be {recipe.clustering.depth}."
        )
    return recipe


def check_unchanged(remembered: Recipe, recipe: Recipe, *, retrack: bool, recluster: bool) -> None:
    """Refuse to reprocess a series unless that was asked for."""

    def flat(r: Recipe) -> dict[str, object]:
        weights = r.weights_sha256 and f"{r.weights_name} (SHA-256 {r.weights_sha256[:12]})"
        return {"model": r.model, "weights": weights, **dict(r.clustering), **dict(r.tracking)}

    old, new = flat(remembered), flat(recipe)
    for name in old:
        redo, given = (
            ("retrack", retrack)
            if name in TrackingSettings.model_fields
            else ("recluster", recluster)
        )
        if old[name] != new[name] and not given:
            raise FclusterError(
                f"This series was made with {name} = {old[name]}, not {new[name]}. Leave that "
                f"setting out, or {advice('add', 'turn on')} {option(redo)} to redo the "
                "series with it."
            )
