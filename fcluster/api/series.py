"""One revision of a series: its tables, and the corrections that lead to the next."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from fcluster.api.server import has_server
from fcluster_core import series as state
from fcluster_core.cast.shown import log_fingerprint, subjects_fingerprint
from fcluster_core.series import correct, erase
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.reader import read_tables
from fcluster_core.store.store import Store

if TYPE_CHECKING:
    from fcluster_core.series.search import Match

P = ParamSpec("P")
R = TypeVar("R")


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
        """This series at another revision. Only the latest few are kept."""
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

    def search(self, photograph: str | os.PathLike[str]) -> "list[Match]":
        """The people that a photograph shows, the most similar first for each face."""
        from fcluster_core.series.search import search

        manifest = self._store.require(self.id, self.revision)
        return search(self._store, [manifest], os.fspath(photograph))

    def name(self, person: str, name: str) -> str:
        """Give a person a name."""
        return self._correct(correct.name_person, person, name, self._shown(person))

    def name_from(self, folder: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
        """Name people from photographs. Returns what was done, and what could not be."""
        return self._correct(correct.name_from_photographs, os.fspath(folder))

    def merge(self, *people: str) -> str:
        """Make several people one. The oldest id lives on."""
        return self._correct(correct.merge_people, list(people), self._shown(*people))

    def move(self, tubes: str | Sequence[str], *, to: str) -> str:
        """Give tubes to a person, or with `to="new"` split them off as a new one."""
        ids = [tubes] if isinstance(tubes, str) else [*tubes]
        return self._correct(correct.move_tubes, ids, to, self._shown(*ids, to))

    def confirm(self, tubes: str | Sequence[str]) -> str:
        """Say that tubes have the right person."""
        ids = [tubes] if isinstance(tubes, str) else [*tubes]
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
        return self._erase(erase.remove_episode, episode, shown)

    def forget(self, person: str) -> str:
        """Erase a person for good, unless they were merged or changed after this revision."""
        seen = self._loaded().cast
        person_id = erase.person_to_forget(self._store, self.id, seen, person)
        shown = erase.person_fingerprint(seen, person_id)
        answer = self._erase(erase.forget_person, person_id, shown)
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
        **kwargs: P.kwargs,
    ) -> R:
        series = correct.StoredSeries(self._store, self.id)
        return self._change(partial(use_case, series), *args, **kwargs)

    def _erase(self, use_case: Callable[[Store, str, str, str], str], what: str, shown: str) -> str:
        return self._change(partial(use_case, self._store, self.id), what, shown)

    def _change(self, use_case: "partial[R]", *args: object, **kwargs: object) -> R:
        """Run a use case, or on a server the flow of the same name."""
        if has_server():
            flow: Any = getattr(import_module("fcluster_flows.corrections"), use_case.func.__name__)
            answer = flow(self._store.url, self.id, *args, **kwargs)
        else:
            answer = use_case(*args, **kwargs)
        self._manifest = self._store.require(self.id)
        return answer
