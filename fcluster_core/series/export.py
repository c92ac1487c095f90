"""Write a series' appearances, or a preview, to a file outside the store."""

from pathlib import Path

import pyarrow.compute as pc

from fcluster_core.cast.model import is_in
from fcluster_core.cast.tables import appearances, names_of, people, visible_tubes
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.sources import hash_source, open_source
from fcluster_core.io.urls import public_url
from fcluster_core.report.colours import OTHERS, colours
from fcluster_core.report.exports import Appearance, to_csv, to_edl, to_vtt
from fcluster_core.report.preview import is_preview, write_preview
from fcluster_core.runtime.progress import stage
from fcluster_core.series.outputs import check_output, replacing, starts_with
from fcluster_core.store.episodes import read_boxes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.video.reader import open_video

_EARLIER_OUTPUTS = {
    ".csv": starts_with(to_csv([], {}).rstrip()),
    ".vtt": starts_with(b"WEBVTT"),
    ".edl": starts_with(b"TITLE:"),
    ".mp4": is_preview,
}
"""The formats, each with a test of whether an existing file may be replaced."""


def export(
    store: Store,
    series: Series,
    output: Path,
    episode: str | None,
    person: str | None,
    source: str | None,
) -> None:
    """The output's extension chooses the format. The file appears whole, or not at all."""
    kind = output.suffix.lower()
    if kind not in _EARLIER_OUTPUTS:
        raise UsageError(f"{output} must end in .csv, .vtt, .edl or .mp4.")
    if episode is not None and not series.episode(episode).files:
        raise FclusterError(f"Episode {episode} was refused, so it has nothing to export.")
    episodes = list(series.footage) if episode is None else [episode]
    if kind in (".vtt", ".mp4") and len(episodes) != 1:
        raise UsageError(f"A {kind} file is of one episode. Choose it with --episode.")
    if kind == ".edl" and person is None:
        raise UsageError("An EDL is of one person's scenes. Choose them with --person.")
    check_output(store, output, _EARLIER_OUTPUTS[kind])
    cast = series.cast
    person_id = None if person is None else cast.person(person)
    if person_id in cast.hidden:
        raise FclusterError(
            f"{person} is hidden, and has no appearances. `fcluster hide --show` brings them back."
        )

    stretches = appearances(cast)
    chosen = stretches.filter(is_in(stretches["episode"], episodes))
    chosen = chosen.filter(pc.field("person_id") == person_id) if person_id else chosen
    chosen = chosen.append_column("person_name", names_of(cast, chosen["person_id"]))
    rows = [Appearance(**row) for row in chosen.to_pylist()]
    videos = {name: e.video for name, e in series.episodes.items() if e.video}

    with replacing(output) as draft:
        if kind == ".mp4":
            palette = colours(people(cast, stretches)["person_id"].to_pylist())
            tubes = visible_tubes(cast).filter(pc.field("episode") == episodes[0]).to_pylist()
            captions = {
                row["tube_id"]: (cast.names.get(who, who), palette.get(who, OTHERS))
                for row in tubes
                if person_id in (None, who := row["person_id"])
            }
            _preview(store, series, episodes[0], source, captions, draft)
        elif kind == ".edl" and person_id:
            clips = {name: e.source.rpartition("/")[2] for name, e in series.episodes.items()}
            draft.write_bytes(to_edl(cast.names.get(person_id, person_id), rows, videos, clips))
        else:
            draft.write_bytes(to_csv(rows, videos) if kind == ".csv" else to_vtt(rows))


def _preview(
    store: Store,
    series: Series,
    episode: str,
    source: str | None,
    captions: dict[str, tuple[str, str]],
    path: Path,
) -> None:
    record = series.episodes[episode]
    source = source or record.source
    try:
        same = hash_source(source) == record.sha256
    except FileNotFoundError:
        same = False
    if not same:
        raise FclusterError(
            f"{public_url(source)} is gone, or is not the file that was tracked. "
            "Give that file with --source."
        )
    with (
        open_source(source) as file,
        open_video(file) as video,
        path.open("wb") as output,
        stage(f"Drawing {episode}", video.stated_duration_s) as advance,
    ):
        write_preview(video, read_boxes(store, record), captions, output, advance)
