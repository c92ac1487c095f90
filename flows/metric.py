"""The flow that trains a metric on a user's labels."""

from prefect import flow

from fcluster_core.embedding.device import choose_device
from fcluster_core.settings import DeviceName
from fcluster_core.store.commits import load_series
from fcluster_core.store.store import Store
from tasks.compare import train_labelled


@flow(name="train-metric", flow_run_name="train a metric on {series}")
def train_metric(store: str, series: str, labels: str, device: DeviceName = "auto") -> str:
    """Train the latent metric on a CSV of `tube_id,person` or `tube_a,tube_b,same`.

    Other series of the same weights use it through the setting `metric_from`.
    """
    opened = Store(store)
    state = load_series(opened, opened.require(series))
    tubes, learned_ap, cosine_ap = train_labelled(
        opened, series, state, labels, choose_device(device)
    )
    return (
        f"Trained on {tubes} tubes: held-out AP {learned_ap:.3f}, "
        f"against {cosine_ap:.3f} for cosine. "
        f"To use it, run a series with --metric-from {series!r}."
    )
