"""What the command line says about a series and a run."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from fcluster.cli.terminal import complain, say, say_table
from fcluster_core.errors import FclusterError
from fcluster_core.series import load_series
from fcluster_core.store.actors import read_actors
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Manifest, Verification
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from fcluster_core.video.timecode import clock

if TYPE_CHECKING:
    from fcluster_core.series.ingest import Ingested
    from fcluster_core.series.repair import Finding

SUMMARY_PEOPLE = 15
SUMMARY_MOVES = 10
"""More files than this are only counted, as when a whole library has moved."""


def count(number: int, one: str, many: str | None = None) -> str:
    """`1 tube`, `2 tubes`."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def when(head: Manifest, row: dict[str, Any], column: str) -> str:
    """A time of the tables, as a player shows it."""
    return clock(head.episodes[row["episode"]].offset_s + row[column])


def say_people(rows: list[dict[str, Any]]) -> None:
    """Print rows of `people`."""
    say_table(
        ["Person", "Name", ">Screen time", ">Tubes", ">Episodes"],
        (
            (r["person_id"], r["person_name"], clock(r["screen_time_s"]), r["tubes"], r["episodes"])
            for r in rows
        ),
    )


def say_outcome(done: list[str], problems: list[str]) -> None:
    """Print what was done, and then fail with what could not be."""
    for line in done or ([] if problems else ["There was nothing to change."]):
        say(line)
    if problems:
        raise FclusterError("\n".join(problems))


def say_findings(findings: "list[Finding]") -> None:
    """Print what became of damaged files."""
    for finding in findings:
        if finding.mended:
            say(finding.sentence, "yellow")
        else:
            complain(finding.sentence)


def say_run(store: Store, result: "Ingested", seconds: float) -> None:
    """Print what a run did and found."""
    say_findings(result.repaired)
    actions = Counter(outcome.action for outcome in result.outcomes)
    for outcome in result.outcomes:
        if outcome.is_problem:
            complain(outcome.sentence)
        elif outcome.note and (outcome.action != "moved" or actions["moved"] <= SUMMARY_MOVES):
            say(outcome.sentence, "yellow")
    for tube in result.unmatched:
        say(f"A correction no longer applies to tube {tube}: no new tube matches it.", "yellow")
    if result.all_failed or not result.revision:
        return
    head = store.require(result.series)
    people = read_table(store, head.files[SeriesFile.PEOPLE]).to_pylist()
    done = "".join(f"; {number} {action}" for action, number in actions.items())
    say(
        f"{head.series}: {count(len(people), 'person', 'people')} "
        f"in {count(len(head.footage), 'episode')}{done}",
        "bold",
    )
    if people:
        say()
        say_people(people[:SUMMARY_PEOPLE])
    if len(people) > SUMMARY_PEOPLE:
        say(f"and {len(people) - SUMMARY_PEOPLE} more: `fcluster people` lists all")
    say()
    worked = [
        o.episode for o in result.outcomes if o.action in ("added", "replaced", "reprocessed")
    ]
    _say_dropped(store, head, worked, result.passed_over)
    if (check := head.verification) and result.changed:
        say(f"Verified: {describe_check(check)}")
    if result.changed:
        _say_suggestions(store, head)
    if footage_s := sum(
        e.video.duration_s for name, e in head.episodes.items() if e.video and name in worked
    ):
        say(
            f"Speed:    {clock(footage_s)} of video in {clock(seconds)}, "
            f"{footage_s / seconds:.1f}× real time"
        )
    say(
        f"Tables:   {store.location()} "
        f"(revision {head.revision}{'' if result.changed else ', nothing changed'})"
    )


def describe_check(check: Verification) -> str:
    """Which distance the verification stage used, why, and to what effect."""
    if check.learned_ap is None or check.cosine_ap is None:
        how = "by cosine, as there are too few tubes to test a metric on"
    else:
        metric = f"the metric of {check.metric_from}" if check.metric_from else "a learned metric"
        how = (
            f"by {metric if check.method == 'learned' else 'cosine'} "
            f"(held-out AP {check.learned_ap:.3f}, against {check.cosine_ap:.3f} for cosine)"
        )
    return f"{how}; {count(check.changed_tubes, 'tube')} changed"


def _say_suggestions(store: Store, head: Manifest) -> None:
    """The run has published, so a fault in the actors' files is told and does not fail it."""
    try:
        if not read_actors(store).by_id:
            return
        from fcluster_core.series.suggest import suggest_actors

        suggested = suggest_actors(store, head.series, load_series(store, head))
    except (FclusterError, OSError) as error:
        complain(f"No actors could be suggested. {error}")
        return
    if people := {suggestion.person_id for suggestion in suggested.suggestions}:
        say(
            f"Actors:   suggested for {count(len(people), 'person', 'people')}; "
            "see `fcluster actors --suggest`"
        )
    if suggested.warning:
        say(suggested.warning, "yellow")


def _say_dropped(store: Store, head: Manifest, worked: list[str | None], passed_over: int) -> None:
    dropped: Counter[str] = Counter()
    for name, episode in head.episodes.items():
        dropped.update(episode.dropped if name in worked else {})
    clusters = read_table(store, head.files[SeriesFile.CLUSTERS], ["person_id"])
    notes = [f"{count(number, 'tube')} {reason}" for reason, number in sorted(dropped.items())]
    if passed_over:
        others = count(passed_over, "file or folder", "files or folders")
        notes.append(f"{others} hidden, not video, or a system's own")
    if notes:
        say(f"Dropped:  {'; '.join(notes)}")
    if unplaced := len(clusters.filter(pc.field("person_id").is_null())):
        say(f"Unplaced: {unplaced:,} of {count(len(clusters), 'tube')}, too poor to give a person")
