"""Every setting that shapes a result, grouped by the stage whose fingerprint it enters."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DetectorName = Literal["yunet", "mtcnn"]
Model = Literal["facenet", "sface", "onnx", "lbp"]
Depth = Literal["none", "last-layer", "last-block", "last-stage", "all"]
DeviceName = Literal["auto", "cpu", "cuda"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TrackingSettings(_Strict):
    """How faces are found and followed."""

    detector: DetectorName = Field("yunet", description="The face detector.")
    picture_px: int = Field(
        720, ge=120, le=4320, description="Larger video is shrunk until its shorter side is this."
    )
    min_face_px: int | None = Field(
        None,
        ge=16,
        le=1000,
        description="The smallest face searched for, in the shrunk picture. "
        "Default: 20 for yunet, 40 for mtcnn.",
    )
    searches_per_s: float = Field(
        2, gt=0, le=120, description="How often the whole picture is searched for faces."
    )
    follows_per_s: float = Field(
        10, gt=0, le=120, description="How often each known face is located again."
    )
    max_gap_s: float = Field(1.0, ge=0, le=5, description="The longest miss that a tube bridges.")
    crops_per_tube: int = Field(6, ge=1, le=64, description="The most crops kept of one tube.")


class ClusteringSettings(_Strict):
    """How the network is adapted, and how tubes become people."""

    depth: Depth = Field("last-layer", description="How much of the network is trained.")
    rounds: int = Field(3, ge=1, le=20, description="Rounds of clustering and adaptation (T).")
    steps: int = Field(30, ge=1, le=100_000, description="Training steps in each fine-tuning.")
    learning_rate: float = Field(1e-4, gt=0, le=0.1, description="Adam's step size.")
    margin: float = Field(
        1.4, gt=0, le=2, description="The distance that different people are pushed to (τ)."
    )
    centre_weight: float = Field(
        0.0, ge=0, le=100, description="Weight of the centre loss against the contrastive loss."
    )
    anchor_weight: float = Field(
        4.0, ge=0, le=100, description="How strongly embeddings are held where they started."
    )
    mine_negatives: bool = Field(True, description="Train on far pairs within a cluster (eq. 7).")
    cut: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Tubes are one person up to this share of the distance between strangers. "
        "Lower splits more. Default: measured on the series.",
    )
    min_shared_frames: int = Field(
        3, ge=1, description="Tubes detected together on this many frames are different people."
    )
    verify: bool = Field(True, description="Check the clustering with a learned metric.")
    metric_from: str = Field(
        "", description="A series whose `train-metric` result is used in place of learning one."
    )
    seed: int = Field(0, ge=0, description="Seeds the sampling in training and clustering.")
