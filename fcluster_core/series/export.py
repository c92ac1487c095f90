"""Write who is on screen, portraits, a preview or a cut to files outside the store."""

from contextlib import suppress
from dataclasses import replace

from fcluster_core.advice import command, option
from fcluster_core.cast import tables
from fcluster_core.cast.exemplars import best_tubes
from fcluster_core.cast.model import by_episode, is_in
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io import receipts
from fcluster_core.io.sources import hash_source, is_web, open_source
from fcluster_core.io.urls import absolute, has_secret, locate, public_url
from fcluster_core.report import exports, portraits
from fcluster_core.report.colours import OTHERS, colours
from fcluster_core.report.preview import write_preview
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.runtime.progress import stage
from fcluster_core.scenes.model import SceneIndex
from fcluster_core.series.cut import export_cut
from fcluster_core.series.export_options import ExportOptions, suffix_of
from fcluster_core.series.outputs import Outputs
from fcluster_core.store.episodes import read_boxes, read_crops
from fcluster_core.store.scenes import with_scenes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.video.reader import open_video


def export(
    store: Store, name: str, series: Series, output: str, options: ExportOptions
) -> list[str]:
    """Return the files that were written. Each appears whole, or not at all."""
    if has_secret(output) or is_web(output):
        raise UsageError(f"{public_url(output)} cannot be written to. Give a path or a bucket.")
    kind, output = options.kind(output), absolute(output).rstrip("/")
    episodes = series.chosen(options.episodes)
    if len(episodes) != 1 and (kind == "preview" or suffix_of(output) == ".vtt"):
        hint = f" For a cut of several, use {option('reel')}." if kind == "preview" else ""
        raise UsageError(
            f"A {suffix_of(output)} file is of one episode. "
            f"Choose it with {option('episode', field='episodes')}.{hint}"
        )
    chosen, outputs = _narrowed(series, episodes, options), Outputs(store, options.overwrite)
    match kind:
        case "rows":
            series = with_scenes(store, series, episodes)
            rows = _rows(name, series, chosen, episodes, suffix_of(output), options)
            return outputs.write({output: rows})
        case "portraits":
            return _portraits(outputs, chosen, output)
        case "preview":
            return [_preview(outputs, series, chosen, episodes[0], output, options.source)]
        case "cut":
            people = dict.fromkeys(map(series.cast.person, options.people))
            title = ", ".join(map(series.cast.title, people)) or name
            return export_cut(outputs, chosen, title, output, options.rules)


def _narrowed(series: Series, episodes: list[str], options: ExportOptions) -> Series:
    """The series with only the tubes that are wanted."""
    cast = series.cast
    if hidden := [text for text in options.people if cast.person(text) in cast.hidden]:
        raise FclusterError(
            f"{hidden[0]} is hidden, and has no appearances. "
            f"Bring them back with {command('hide --show', 'hide-person')}."
        )
    people = set(map(cast.person, options.people) if options.people else cast.current) - cast.hidden
    tubes = cast.where("person_id", people & cast.names.keys() if options.named_only else people)
    return replace(
        series, cast=replace(cast, tubes=tubes.filter(is_in(tubes["episode"], episodes)))
    )


def _rows(
    name: str,
    series: Series,
    chosen: Series,
    episodes: list[str],
    suffix: str,
    options: ExportOptions,
) -> bytes:
    cast = chosen.cast
    unit = options.by or ("appearance" if suffix == ".csv" else "scene")
    if (suffix, unit) == (".vtt", "episode"):
        raise UsageError("A cue is for a scene or for an appearance.")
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
            return exports.rows_to_csv(unit, rows, series.videos)
        case ".json":
            return exports.rows_to_json(name, unit, rows, series.videos)
        case _:
            return exports.rows_to_vtt(cast, rows, series.videos[episodes[0]])


def _portraits(outputs: Outputs, chosen: Series, output: str) -> list[str]:
    """Each person's best crop, into an archive or a folder."""
    cast, names = chosen.cast, portraits.file_names(chosen.cast)
    people = {tube: person for person, tube in best_tubes(cast.tubes)[0].items()}
    if not people:
        raise FclusterError("There is nobody to export a portrait of.")

    def read(episode: str, tubes: list[str]) -> dict[str, bytes]:
        batches = read_crops(outputs.store, chosen.episodes[episode], tubes)
        pairs = sorted(
            (p for batch in batches for p in zip(*batch, strict=True)), key=lambda p: p[1].merit
        )
        return {people[tube]: crop.jpeg for tube, crop in pairs}

    found = map_ahead(lambda pair: read(*pair), by_episode(cast.where("tube_id", people)).items())
    files = {names[p]: portraits.marked(jpeg, p) for some in found for p, jpeg in some.items()}
    if suffix_of(output) == ".zip":
        return outputs.write({output: portraits.to_zip(files)})
    fs, folder = locate(output)
    if fs.isfile(folder):
        raise FclusterError(f"{output} is a file. Give a folder for the portraits.")
    files = {f"{output}/{file}": jpeg for file, jpeg in sorted(files.items())}
    for file, jpeg in files.items():
        outputs.check(file, jpeg)
    # A person's earlier portrait goes, as it may be under a name that they no longer have.
    for path in fs.ls(folder, detail=False) if fs.isdir(folder) else ():
        with suppress(OSError), fs.open(path, "rb") as earlier:
            if cast.current.get(portraits.person_of(earlier) or "") in people.values():
                receipts.discard(f"{output}/{path.rpartition('/')[2]}")
    return outputs.write(files)


def _preview(
    outputs: Outputs, series: Series, chosen: Series, episode: str, output: str, source: str | None
) -> str:
    outputs.check(output)
    record, cast = series.episodes[episode], series.cast
    source = source or record.source
    try:
        same = hash_source(source) == record.sha256
    except FileNotFoundError:
        same = False
    if not same:
        raise FclusterError(
            f"{public_url(source)} is gone, or is not the file that was tracked. "
            f"Give that file with {option('source')}."
        )
    palette = colours(tables.people(cast, tables.appearances(cast))["person_id"].to_pylist())
    captions = {
        tube: (cast.title(person), palette.get(person, OTHERS))
        for tube, person in zip(
            *chosen.cast.tubes.select(["tube_id", "person_id"]).to_pydict().values(), strict=True
        )
    }
    with (
        outputs.writing(output) as draft,
        open_source(source) as file,
        open_video(file) as video,
        draft.open("wb") as written,
        stage(f"Drawing {episode}", video.stated_duration_s) as advance,
    ):
        boxes = read_boxes(outputs.store, record)
        write_preview(video, boxes, captions, record.offset_s, written, advance)
    return output
