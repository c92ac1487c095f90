"""The flows of verification: comparing two faces, and training a metric on a user's labels."""

from typing import Annotated

from fcluster_core.advice import option
from fcluster_core.series import load_series
from fcluster_core.store.store import Store
from fcluster_core.verification.comparison import Comparison
from fcluster_flows.base import Device, SeriesName, StoreUrl, described, device_name, flow
from fcluster_tasks.context import logged

_SIDE = "A tube id, a person's id or name, or a photograph's path or URL."


@flow("verify", "verify in {series}")
def verify(
    store: StoreUrl,
    series: SeriesName,
    first: Annotated[str, described(_SIDE, min_length=1)],
    second: Annotated[str, described(_SIDE, min_length=1)],
) -> Comparison:
    """Say whether two tubes, people or photographs are the same person, with a probability."""
    from fcluster_core.series.compare import compare

    opened = Store(store)
    result = compare(opened, load_series(opened, opened.require(series)), first, second)
    logged(result.sentence)
    return result


@flow("train-metric", "train a metric on {series}")
def train_metric(
    store: StoreUrl,
    series: SeriesName,
    labels: Annotated[
        str, described("The path or URL of a CSV of tube_id,person or tube_a,tube_b,same.")
    ],
    device: Device = None,
) -> str:
    """Train the latent metric on labels. Other series use it through the setting `metric_from`."""
    from fcluster_core.runtime.device import choose_device
    from fcluster_core.series.compare import train_labelled

    opened = Store(store)
    state = load_series(opened, opened.require(series))
    tubes, learned_ap, cosine_ap = train_labelled(
        opened, series, state, labels, choose_device(device_name(device))
    )
    return logged(
        f"Trained on {tubes} tubes: held-out AP {learned_ap:.3f}, "
        f"against {cosine_ap:.3f} for cosine. "
        f"To use it, run a series with {option('metric_from', repr(series))}."
    )
