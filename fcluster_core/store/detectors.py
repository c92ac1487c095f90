"""A series' face detector. The store keeps a copy of its file, as it does of weights."""

from fcluster_core.io.model_files import PUBLISHED
from fcluster_core.settings import TrackingSettings
from fcluster_core.store import layout
from fcluster_core.store.store import Store
from fcluster_core.tubes.detector import Detector, Thresholds


def detector_path(settings: TrackingSettings) -> str | None:
    """Where the copy lies. MTCNN has none, because it comes with a package."""
    model = PUBLISHED.get(settings.detector)
    return layout.weights(model.sha256) if model else None


# The detectors' modules are imported only when needed, since they load ONNX Runtime.


def detector_thresholds(settings: TrackingSettings) -> Thresholds:
    """What the scores in a series' files mean."""
    from fcluster_core.tubes.mtcnn import Mtcnn
    from fcluster_core.tubes.yunet import YuNet

    return (Mtcnn if settings.detector == "mtcnn" else YuNet).thresholds


def load_detector(store: Store, settings: TrackingSettings, on_gpu: bool = False) -> Detector:
    """A series' detector, ready to run. MTCNN always runs on the CPU."""
    from fcluster_core.tubes.mtcnn import Mtcnn
    from fcluster_core.tubes.yunet import YuNet

    if settings.detector == "mtcnn":
        return Mtcnn(settings.min_face_px)
    model = store.read_weights(PUBLISHED["yunet"].sha256)
    return YuNet(model, settings.min_face_px, "cuda" if on_gpu else None)
