"""One revision of a series: its tables, and the corrections that lead to the next."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Concatenate, Literal, ParamSpec, TypedDict, TypeVar, Unpack

import pyarrow as pa
import pyarrow.compute as pc

from fcluster.api.changing import run_change
from fcluster.api.results import warn
from fcluster.api.server import has_server
from fcluster_core import series as state
from fcluster_core.cast.shown import log_fingerprint, subjects_fingerprint
from fcluster_core.series import actors, correct, erase, naming, scenes
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.reader import read_tables
from fcluster_core.store.store import Store

if TYPE_CHECKING:
    from fcluster_core.series.search import Match
    from fcluster_core.series.suggest import Suggestion

P = ParamSpec("P")
R = TypeVar("R")


class ExportSettings(TypedDict, total=False):
    """The options of `fcluster export`, in docs/exports.md."""

    by: Literal["appearance", "scene", "episode"]
    named_only: bool
    portraits: bool
    reel: bool
    gap: float
    min_length: float
    handles: float
    min_confidence: float
    source: str
    overwrite: bool


class Series:
    """Every table that it returns belongs to one revision, whatever other writers do.

    A correction applies to the newest revision, and then moves this object on to the result. It is
    refused if its people or tubes have changed since this revision. It returns the sentence that
    its command prints. People are given by id or by name.
    """

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store, self._manifest = store, manifest

    @property
    def id(self) -> str:
        """The series' name in the store."""
        return self._manifest.series

    @property
    def revision(self) -> int:
        """The revision that this object reads."""
        return self._manifest.revision

    def at(self, revision: int) -> "Series":
        """This series at another revision. Those of the last week are kept."""
        return Series(self._store, self._store.require(self.id, revision))

    def latest(self) -> "Series":
        """This series at its newest revision."""
        return Series(self._store, self._store.require(self.id))

    def table(self, name: str, *, episodes: str | Collection[str] | None = None) -> pa.Table:
        """A table of docs/tables.md. With `episodes`, it describes only those."""
        url = self._store.url
        return read_tables(url, self.id, name, episodes=episodes, revision=self.revision)[name]

    def changes(self, since: int = 0) -> pa.Table:
        """The rows of `changes` after the revision `since`, up to this one."""
        return self.table("changes").filter(pc.field("revision") > since)

    def search(self, query: str | os.PathLike[str]) -> "list[Match]":
        """The people here whom a photograph shows, or who are or look like a person or an actor."""
        from fcluster_core.series.search import search

        found = search(self._store, [self._store.require(self.id, self.revision)], os.fspath(query))
        warn(found.warning)
        return found.matches

    def suggestions(self) -> "list[Suggestion]":
        """Actors for the people who have no link, the likeliest first for each."""
        from fcluster_core.series.suggest import suggest_actors

        suggested = suggest_actors(self._store, self.id, self._loaded())
        warn(suggested.warning)
        return suggested.suggestions

    def export(
        self,
        output: str | os.PathLike[str],
        *,
        episodes: str | Sequence[str] = (),
        people: str | Sequence[str] = (),
        **options: Unpack[ExportSettings],
    ) -> list[str]:
        """Export this revision, as `fcluster export` does. Returns the files that were written."""
        from fcluster_core.series.export import export
        from fcluster_core.series.export_options import ExportOptions

        chosen = ExportOptions.of(episodes=_listed(episodes), people=_listed(people), **options)
        return export(self._store, self.id, self._loaded(), os.fspath(output), chosen)

    def set_scenes(
        self,
        csv: str | os.PathLike[str] | None = None,
        *,
        chapters: bool = False,
        episodes: str | Sequence[str] = (),
    ) -> str:
        """Take scenes from a CSV or from the chapters. With neither, find them again."""
        file = None if csv is None else os.fspath(csv)
        return self._change(scenes.set_scenes, file, chapters, _listed(episodes))

    def name(self, person: str, name: str) -> str:
        """Give a person a name."""
        return self._correct(correct.name_person, person, name, self._shown(person))

    def name_from(
        self, source: str | os.PathLike[str], *, dry_run: bool = False
    ) -> tuple[list[str], list[str]]:
        """Name people from photographs or a CSV. Returns what was done, and what could not be."""
        return self._correct(naming.use_case_for(os.fspath(source)), os.fspath(source), dry_run)

    def link(self, person: str, actor: str, *, external_id: str | None = None) -> str:
        """Say which actor plays a person. An actor who is not in the store yet is added."""
        return self._correct(actors.link_actor, person, actor, external_id, self._shown(person))

    def unlink(self, person: str, actor: str | None = None) -> str:
        """Take a person's link away or, given an actor, turn that suggestion down."""
        return self._correct(actors.unlink_actor, person, actor, self._shown(person))

    def merge(self, *people: str) -> str:
        """Make several people one. The oldest id lives on."""
        return self._correct(correct.merge_people, list(people), self._shown(*people))

    def move(self, tubes: str | Sequence[str], *, to: str) -> str:
        """Give tubes to a person, or with `to="new"` split them off as a new one."""
        ids = _listed(tubes)
        return self._correct(correct.move_tubes, ids, to, self._shown(*ids, to))

    def confirm(self, tubes: str | Sequence[str]) -> str:
        """Say that tubes have the right person."""
        ids = _listed(tubes)
        return self._correct(correct.confirm_tubes, ids, self._shown(*ids))

    def apart(self, first: str, second: str) -> str:
        """Say that two people are not one, or that a tube is not a person's."""
        return self._correct(correct.tell_apart, first, second, self._shown(first, second))

    def hide(self, person: str, *, show: bool = False) -> str:
        """Leave a poster or an extra out of `people` and `appearances`, or bring them back."""
        return self._correct(correct.hide_person, person, not show, self._shown(person))

    def undo(self) -> str:
        """Take back this revision's latest correction, if it is still the latest."""
        return self._correct(correct.undo_correction, log_fingerprint(self._loaded().cast))

    def redo(self) -> str:
        """Make the correction that was last undone again, if none was made or undone since."""
        return self._correct(correct.redo_correction, log_fingerprint(self._loaded().cast))

    def remove(self, episode: str) -> str:
        """Take an episode out for good, unless it was replaced after this revision."""
        shown = self._loaded().episode(episode).sha256
        return self._change(erase.remove_episode, episode, shown)

    def forget(self, person: str) -> str:
        """Erase a person for good, unless they were merged or changed after this revision."""
        seen = self._loaded().cast
        person_id = erase.person_to_forget(self._store, self.id, seen, person)
        shown = erase.person_fingerprint(seen, person_id)
        answer = self._change(erase.forget_person, person_id, shown)
        return answer if has_server() else f"{answer} {erase.PORTRAIT_STAYS}"

    def __repr__(self) -> str:
        return f"<fcluster.Series {self.id!r}, revision {self.revision}>"

    def _loaded(self) -> "state.Series":
        return state.load_series(self._store, self._store.require(self.id, self.revision))

    def _shown(self, *subjects: str) -> str:
        return subjects_fingerprint(self._loaded().cast, subjects)

    def _correct(
        self,
        use_case: Callable[Concatenate[correct.StoredSeries, P], R],
        *args: P.args,
        **_: P.kwargs,
    ) -> R:
        return self._run(use_case, (correct.StoredSeries(self._store, self.id),), args)

    def _change(
        self, use_case: Callable[Concatenate[Store, str, P], R], *args: P.args, **_: P.kwargs
    ) -> R:
        return self._run(use_case, (self._store, self.id), args)

    def _run(
        self, use_case: Callable[..., R], own: tuple[object, ...], args: tuple[object, ...]
    ) -> R:
        answer = run_change(use_case, own, (self._store.url, self.id), *args)
        self._manifest = self._store.require(self.id)
        return answer


def _listed(values: str | Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else [*values]
