"""The flow that exports from a series."""

from typing import Annotated

from fcluster_core.series import load_series
from fcluster_core.series.export_options import ExportOptions
from fcluster_core.store.store import Store
from fcluster_flows.base import SeriesName, StoreUrl, described, flow
from fcluster_tasks.context import logged


@flow("export", "export from {series}")
def export(
    store: StoreUrl,
    series: SeriesName,
    output: Annotated[
        str,
        described("A full path or a bucket's URL. Its extension chooses the format.", min_length=1),
    ],
    options: ExportOptions | None = None,
) -> list[str]:
    """Export scenes, screen time, portraits or a cut. Returns the files that were written."""
    from fcluster_core.series.export import export as write

    opened = Store(store)
    state = load_series(opened, opened.require(series))
    return list(map(logged, write(opened, series, state, output, options or ExportOptions())))
