"""Export a cut of some people: as edit lists, as a timeline, or as a reel."""

import re
from contextlib import suppress
from itertools import count

from fcluster_core.advice import option
from fcluster_core.cast.highlights import CutRules, highlights
from fcluster_core.cast.model import by_episode
from fcluster_core.errors import FclusterError
from fcluster_core.io import receipts
from fcluster_core.io.urls import locate
from fcluster_core.report import edl
from fcluster_core.report.cut import Event, name_sources
from fcluster_core.report.final_cut import to_final_cut
from fcluster_core.report.otio import to_otio
from fcluster_core.report.reel import write_reel
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.runtime.progress import stage
from fcluster_core.series.export_options import suffix_of
from fcluster_core.series.outputs import Outputs
from fcluster_core.series.playback import open_playback, source_stamp
from fcluster_core.store.episodes import read_shots
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store


def export_cut(
    outputs: Outputs, series: Series, title: str, output: str, rules: CutRules
) -> list[str]:
    """A cut of all the tubes that `series` has. Return the files that were written."""
    events = find_events(outputs.store, series, rules)
    if not events:
        raise FclusterError(
            f"The cut would be empty. Choose other episodes, or lower {option('min_confidence')} "
            f"or {option('min_length')}."
        )
    suffix = suffix_of(output)
    if suffix == ".edl":
        return _write_edls(outputs, edl.to_edls(title, events), output)
    if suffix == ".mp4":
        return [_write_reel(outputs, series, events, output)]
    convert = to_otio if suffix == ".otio" else to_final_cut
    return outputs.write({output: convert(title, events)})


def find_events(store: Store, series: Series, rules: CutRules) -> list[Event]:
    """In order of episode and time."""
    videos = series.videos.items()
    sources = name_sources({name: (series.episodes[name].source, video) for name, video in videos})

    def of_episode(name: str) -> list[Event]:
        shots = [(shot.start_s, shot.end_s) for shot in read_shots(store, series.episodes[name])]
        spans = highlights(series.cast.where("episode", [name]), shots, rules)
        return [Event(sources[name], *span) for span in spans]

    return [
        event for some in map_ahead(of_episode, by_episode(series.cast.tubes)) for event in some
    ]


def _write_edls(outputs: Outputs, lists: list[bytes], output: str) -> list[str]:
    """The first list is `output`, and the next ones are like cut.part2.edl."""

    def part(number: int) -> str:
        return output if number == 1 else f"{output[:-4]}.part{number}{output[-4:]}"

    written = outputs.write({part(number): data for number, data in enumerate(lists, start=1)})
    # What is left of an earlier and longer cut would be taken for a part of this one.
    with suppress(FileNotFoundError):
        for number in count(len(lists) + 1):
            fs, path = locate(part(number))
            if not re.match(rb"TITLE: .* \(part %d of " % number, fs.cat_file(path)):
                break
            receipts.discard(part(number))
    return written


def _write_reel(outputs: Outputs, series: Series, events: list[Event], output: str) -> str:
    store = outputs.store
    records = {event.source.episode: series.episodes[event.source.episode] for event in events}
    sources = {name: open_playback(store, e, source_stamp(e)[0]) for name, e in records.items()}
    with (
        outputs.writing(output) as draft,
        draft.open("wb") as file,
        stage("Cutting the reel", sum(event.end_s - event.start_s for event in events)) as advance,
    ):
        write_reel(events, lambda name: sources[name].seeker(), file, advance)
    return output
