"""What the pages show of one state of a series. Each part is worked out when it is first needed."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.cast.exemplars import best_tubes
from fcluster_core.cast.model import episodes_by_person
from fcluster_core.cast.review import review
from fcluster_core.cast.shown import each_fingerprint
from fcluster_core.cast.tables import appearances, people, screen_time
from fcluster_core.errors import UnknownNameError
from fcluster_core.report.colours import PALETTE
from fcluster_core.scenes.model import SceneIndex
from fcluster_core.store.manifest import Episode
from fcluster_core.store.series import Series
from fcluster_core.video.timecode import moment

Row = dict[str, Any]


class View:
    """Immutable, like its series."""

    def __init__(self, name: str, series: Series) -> None:
        self.name, self.series, self.cast = name, series, series.cast
        self.clips = series.cast.tubes.drop_columns(["seen_with", "shared_frames"])

    @cached_property
    def people(self) -> dict[str, Row]:
        """The rows of `people`, by screen time."""
        return {row["person_id"]: row for row in self._people.to_pylist()}

    @cached_property
    def questions(self) -> pa.Table:
        """The table `review`."""
        return review(self.cast, self._people, self.series.recipe.clustering.min_shared_frames)

    def screen_time(self, episode: str) -> dict[str, Row]:
        """An episode's rows of `screen_time` by person, the longest first."""
        own = replace(self.cast, tubes=self.cast.where("episode", [episode]))
        table = screen_time(appearances(own), SceneIndex(self.series.all_scenes))
        return {row["person_id"]: row for row in table.to_pylist()}

    def label(self, person: str) -> str:
        """A name, or else a number."""
        return self.cast.title(person)

    def moment(self, clip: Row) -> str:
        """When a clip is, on a player's clock."""
        return moment(clip["start_s"], clip["end_s"], self.episode(clip["episode"]).offset_s)

    def colour(self, person: str | None) -> str:
        """A class of the style sheet."""
        return self._colours.get(person or "", "c-other")

    def subjects(self, *ids: str) -> list[dict[str, str]]:
        """People and clips as a page sends them back, each with a fingerprint of its state."""
        states = zip(ids, each_fingerprint(self.cast, ids), strict=True)
        return [{"id": subject, "shown": shown} for subject, shown in states]

    def person(self, given: str) -> str:
        """The living person for an id, which may have been merged away."""
        if person := self.cast.current.get(given):
            return person
        raise UnknownNameError("This person is not in the series any more.")

    def clip(self, tube: str) -> Row:
        """One tube's row."""
        if (row := pc.index(self.clips["tube_id"], tube).as_py()) < 0:
            raise UnknownNameError("This clip is not in the series any more.")
        return dict(self.clips.slice(row, 1).to_pylist()[0])

    def episode(self, name: str) -> Episode:
        """One that has footage."""
        if name not in self.series.footage:
            raise UnknownNameError("This episode is not in the series.")
        return self.series.episodes[name]

    def clips_of(self, person: str | None) -> pa.Table:
        """A person's tubes, or those without a person."""
        column = pc.field("person_id")
        return self.clips.filter(column == person if person else column.is_null())

    def cards(self, ids: Collection[str], episode: str = "") -> list[Row]:
        """For each of these people: `id`, the tube that is their `face`, `clips` and `episodes`."""
        clips = self.clips.filter(pc.field("person_id").isin(pa.array(ids, pa.string())))
        clips = clips.filter(pc.field("episode") == episode) if episode else clips
        faces, counts = best_tubes(clips)
        episodes = episodes_by_person(clips)
        return [
            {"id": p, "face": faces[p], "clips": counts[p], "episodes": episodes[p]} for p in ids
        ]

    @cached_property
    def _people(self) -> pa.Table:
        return people(self.cast, appearances(self.cast))

    @cached_property
    def _colours(self) -> dict[str, str]:
        return {
            person: f"c{n}" for n, person in zip(range(len(PALETTE)), self.people, strict=False)
        }
