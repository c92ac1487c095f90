"""The flow that checks a series' files, and rebuilds those that are missing or corrupt."""

from typing import Annotated

from fcluster_core.series.repair import Repaired, repair
from fcluster_core.store.store import Store
from fcluster_flows.base import SeriesName, StoreUrl, described, flow
from fcluster_flows.dispatch import write_result
from fcluster_flows.failures import unless
from fcluster_tasks.announce import emit_published, show_cast
from fcluster_tasks.context import logged


@flow("repair-series", "repair {series}")
def repair_series(
    store: StoreUrl,
    series: SeriesName,
    weights: Annotated[
        str | None, described("The series' weights, in case the store's copy is damaged.")
    ] = None,
    files: Annotated[
        list[str] | None, described("Files known to be damaged. Left out, all are checked.")
    ] = None,
    models: Annotated[str | None, described("A folder of published models.")] = None,
) -> Repaired:
    """Read a series' files through, and rebuild those that are missing or corrupt."""
    opened = Store(store)
    base = opened.require(series)
    result = repair(opened, series, weights, files, models)
    for finding in result.findings:
        logged(finding.sentence)
    if (head := opened.require(series)) != base:
        emit_published(opened, head)
        show_cast(opened, series)
    if not result.findings:
        logged("Every file is whole.")
    return unless(result.lost, write_result(store, result))
