"""Write who is on screen, portraits, a preview or a cut to files outside the store."""

from contextlib import suppress
from dataclasses import replace

from fcluster_core.cast import tables
from fcluster_core.cast.exemplars import best_tubes
from fcluster_core.cast.model import by_episode, is_in
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.sources import hash_source, is_web, open_source
from fcluster_core.io.urls import absolute, has_secret, locate, public_url
from fcluster_core.report import exports, portraits
from fcluster_core.report.colours import OTHERS, colours
from fcluster_core.report.preview import is_our_video, write_preview
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.runtime.progress import stage
from fcluster_core.scenes.model import SceneIndex
from fcluster_core.series.cut import export_cut
from fcluster_core.series.export_options import ExportOptions, suffix_of
from fcluster_core.series.outputs import check_output, replacing, starts_with, write_output
from fcluster_core.store.episodes import read_boxes, read_crops
from fcluster_core.store.scenes import with_scenes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.video.reader import open_video

_STARTS = {".csv": exports.CSV_STARTS, ".json": (exports.JSON_START,), ".vtt": (exports.VTT_START,)}


def export(
    store: Store, name: str, series: Series, output: str, options: ExportOptions
) -> list[str]:
    """Return the files that were written. Each appears whole, or not at all."""
    if has_secret(output) or is_web(output):
        raise UsageError(f"{public_url(output)} cannot be written to. Give a path or a bucket.")
    kind, output = options.kind(output), absolute(output).rstrip("/")
    episodes = series.chosen(options.episodes)
    if len(episodes) != 1 and (kind == "preview" or suffix_of(output) == ".vtt"):
        hint = " For a cut of several, add --reel." if kind == "preview" else ""
        raise UsageError(
            f"A {suffix_of(output)} file is of one episode. Choose it with --episode.{hint}"
        )
    chosen = _narrowed(series, episodes, options)
    match kind:
        case "rows":
            return [
                _rows(
                    store,
                    name,
                    with_scenes(store, series, episodes),
                    chosen,
                    episodes,
                    output,
                    options,
                )
            ]
        case "portraits":
            return _portraits(store, chosen, output)
        case "preview":
            return [_preview(store, series, chosen, episodes[0], output, options.source)]
        case "cut":
            people = dict.fromkeys(map(series.cast.person, options.people))
            title = ", ".join(map(series.cast.title, people)) or name
            return export_cut(store, chosen, title, output, options)


def _narrowed(series: Series, episodes: list[str], options: ExportOptions) -> Series:
    """The series with only the tubes that are wanted."""
    cast = series.cast
    if hidden := [text for text in options.people if cast.person(text) in cast.hidden]:
        raise FclusterError(
            f"{hidden[0]} is hidden, and has no appearances. "
            "`fcluster hide --show` brings them back."
        )
    people = set(map(cast.person, options.people) if options.people else cast.current) - cast.hidden
    tubes = cast.where("person_id", people & cast.names.keys() if options.named_only else people)
    return replace(
        series, cast=replace(cast, tubes=tubes.filter(is_in(tubes["episode"], episodes)))
    )


def _rows(
    store: Store,
    name: str,
    series: Series,
    chosen: Series,
    episodes: list[str],
    output: str,
    options: ExportOptions,
) -> str:
    suffix, cast = suffix_of(output), chosen.cast
    unit = options.by or ("appearance" if suffix == ".csv" else "scene")
    if (suffix, unit) == (".vtt", "episode"):
        raise UsageError("A cue is for a scene or for an appearance.")
    check_output(store, output, starts_with(*_STARTS[suffix]))
    scenes, table = series.all_scenes, tables.appearances(cast)
    if unit != "appearance":
        table = (tables.scene_people if unit == "scene" else tables.screen_time)(
            table, SceneIndex(scenes)
        )
    table = table.append_column("person_name", tables.names_of(cast, table["person_id"]))
    if unit == "scene":
        cues = exports.scene_cues({episode: scenes[episode] for episode in episodes}, table)
        rows = [cue for cue in cues if cue["people"] or not options.people]
    else:
        rows = table.select(
            [c for c in exports.COLUMNS[unit] if c in table.column_names]
        ).to_pylist()
    match suffix:
        case ".csv":
            return write_output(output, exports.rows_to_csv(unit, rows, series.videos))
        case ".json":
            return write_output(output, exports.rows_to_json(name, unit, rows, series.videos))
        case _:
            return write_output(output, exports.rows_to_vtt(cast, rows, series.videos[episodes[0]]))


def _portraits(store: Store, chosen: Series, output: str) -> list[str]:
    """Each person's best crop, into an archive or a folder."""
    cast, names = chosen.cast, portraits.file_names(chosen.cast)
    people = {tube: person for person, tube in best_tubes(cast.tubes)[0].items()}
    if not people:
        raise FclusterError("There is nobody to export a portrait of.")

    def read(episode: str, tubes: list[str]) -> dict[str, bytes]:
        batches = read_crops(store, chosen.episodes[episode], tubes)
        pairs = sorted(
            (p for batch in batches for p in zip(*batch, strict=True)), key=lambda p: p[1].merit
        )
        return {people[tube]: crop.jpeg for tube, crop in pairs}

    found = map_ahead(lambda pair: read(*pair), by_episode(cast.where("tube_id", people)).items())
    files = {names[p]: portraits.marked(jpeg, p) for some in found for p, jpeg in some.items()}
    if suffix_of(output) == ".zip":
        check_output(store, output, portraits.is_our_zip)
        return [write_output(output, portraits.to_zip(files))]
    fs, folder = locate(output)
    if fs.isfile(folder):
        raise FclusterError(f"{output} is a file. Give a folder for the portraits.")
    for file in files:
        check_output(store, f"{output}/{file}", portraits.person_of)
    # A person's earlier portrait goes, as it may be under a name that they no longer have.
    for path in fs.ls(folder, detail=False) if fs.isdir(folder) else ():
        with suppress(OSError), fs.open(path, "rb") as earlier:
            if cast.current.get(portraits.person_of(earlier) or "") in people.values():
                fs.rm_file(path)
    return [write_output(f"{output}/{file}", jpeg) for file, jpeg in sorted(files.items())]


def _preview(
    store: Store, series: Series, chosen: Series, episode: str, output: str, source: str | None
) -> str:
    check_output(store, output, is_our_video)
    record, cast = series.episodes[episode], series.cast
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
    palette = colours(tables.people(cast, tables.appearances(cast))["person_id"].to_pylist())
    captions = {
        tube: (cast.title(person), palette.get(person, OTHERS))
        for tube, person in zip(
            *chosen.cast.tubes.select(["tube_id", "person_id"]).to_pydict().values(), strict=True
        )
    }
    with (
        replacing(output) as draft,
        open_source(source) as file,
        open_video(file) as video,
        draft.open("wb") as written,
        stage(f"Drawing {episode}", video.stated_duration_s) as advance,
    ):
        write_preview(video, read_boxes(store, record), captions, record.offset_s, written, advance)
    return output
