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


# Each detector's module is imported only when it is needed, since MTCNN's loads torch.


def detector_thresholds(settings: TrackingSettings) -> Thresholds:
    """What the scores in a series' files mean."""
    if settings.detector == "mtcnn":
        from fcluster_core.tubes.mtcnn import Mtcnn

        return Mtcnn.thresholds
    from fcluster_core.tubes.yunet import YuNet

    return YuNet.thresholds


def load_detector(store: Store, settings: TrackingSettings) -> Detector:
    """A series' detector, ready to run."""
    if settings.detector == "mtcnn":
        from fcluster_core.tubes.mtcnn import Mtcnn

        return Mtcnn(settings.min_face_px)
    from fcluster_core.tubes.yunet import YuNet

    return YuNet(store.read_weights(PUBLISHED["yunet"].sha256), settings.min_face_px)
