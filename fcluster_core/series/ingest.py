"""A whole run: videos in, a revision out."""

from collections.abc import Sequence

from pydantic import BaseModel

from fcluster_core.io.inputs import find_inputs
from fcluster_core.series.admit import Outcome
from fcluster_core.series.batch import Batch
from fcluster_core.series.choices import Choices
from fcluster_core.series.prepare import prepare
from fcluster_core.series.publish import RunOptions
from fcluster_core.series.repair import Finding
from fcluster_core.series.report import write_report
from fcluster_core.series.stages import Stages
from fcluster_core.store.commits import tidy
from fcluster_core.store.integrity import find_damage


class Ingested(BaseModel):
    """What a run did. `revision` is None if the series still has none."""

    series: str
    outcomes: list[Outcome]
    passed_over: int
    revision: int | None = None
    changed: bool = False
    unmatched: list[str] = []
    repaired: list[Finding] = []
    report: str | None = None

    @property
    def all_failed(self) -> bool:
        """Whether there were inputs, and every one was refused or failed."""
        return bool(self.outcomes) and all(outcome.is_problem for outcome in self.outcomes)

    @property
    def problems(self) -> list[str]:
        """A sentence for each video that was refused or failed, and each file that is lost."""
        videos = [outcome.sentence for outcome in self.outcomes if outcome.is_problem]
        return videos + [finding.sentence for finding in self.repaired if not finding.mended]


def ingest(
    stages: Stages,
    videos: Sequence[str],
    choices: Choices,
    options: RunOptions,
    episode: str | None = None,
    only: Sequence[str] = (),
) -> Ingested:
    """Track and embed what is new, then cluster once and publish.

    `episode` is the id of a single video. `only` limits the videos to these episode ids.
    """
    store, series = stages.store, stages.series
    store.check_series(series)
    head = store.head(series)
    sources = {(name, known.source) for name, known in head.footage.items()} if head else ()
    inputs = find_inputs(videos, episode, only, sources)
    redo = options.recluster or options.retrack
    refusals = [
        Outcome(episode=None, source=s, action="refused", note=why) for s, why in inputs.refused
    ]
    result = Ingested(series=series, outcomes=refusals, passed_over=inputs.passed_over)
    if not videos:
        store.require(series)
    elif not inputs.videos and not (head and redo):
        return result

    stages.check_device()
    prepared = prepare(store, head, choices, retrack=options.retrack, recluster=options.recluster)
    prepared.keep_detector(store)
    if head and (damaged := find_damage(store, head, head.episodes if redo else inputs.videos)):
        result.repaired = stages.repair(choices.weights, damaged, choices.models)
    with stages.side_by_side() as start:
        delivery, outcomes = Batch(stages, start, head, prepared, options, inputs).process()
    result.outcomes += outcomes

    must_cluster = head and (redo or options.people not in (None, head.people_given))
    if delivery.episodes or delivery.moved or must_cluster:
        published = stages.publish(delivery, prepared.recipe, options)
        done = {outcome.episode for outcome in published.outcomes}
        result.outcomes = [
            o for o in result.outcomes if o.action != "unchanged" or o.episode not in done
        ]
        result.outcomes += published.outcomes
        result.unmatched = published.unmatched
    elif not head:
        return result
    newest = tidy(store, series)
    result.revision, result.changed = newest.revision, not head or newest.revision != head.revision
    # A lost file is no problem once the run has made its episode anew.
    replaced = set(map(store.location, head.paths() - newest.paths())) if head else set()
    result.repaired = [f for f in result.repaired if f.mended or f.file not in replaced]
    if newest.footage:
        result.report = write_report(store, series, only_if_stale=True)
    return result
