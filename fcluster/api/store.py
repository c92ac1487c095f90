"""`fcluster.open`, and the store that it returns."""

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from fcluster.api.changing import run_change
from fcluster.api.results import warn
from fcluster.api.series import Series
from fcluster.api.server import has_server
from fcluster_core.errors import StoreError
from fcluster_core.series import actors, erase
from fcluster_core.store import schemas
from fcluster_core.store import store as core
from fcluster_core.store.actors import read_actors

if TYPE_CHECKING:
    from fcluster_core.series.actors import Role
    from fcluster_core.series.search import Match

R = TypeVar("R")


class Store:
    """The series in a store, by name."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self._store = core.Store(os.fspath(url))
        if self._store.format() is None and not self._store.series():
            raise StoreError(f"There is no store at {self._store.location()}.")

    def series(self) -> list[str]:
        """The names of the series."""
        return self._store.series()

    def actors(self) -> pa.Table:
        """The table `actors`."""
        return pa.Table.from_pylist(read_actors(self._store).rows(), schemas.ACTORS)

    def roles(self, actor: str) -> "list[Role]":
        """The people whom an actor plays, in every series."""
        actor_id = read_actors(self._store).actor(actor).actor_id
        return actors.roles_by_actor(self._store).get(actor_id, [])

    def search(self, query: str | os.PathLike[str]) -> "list[Match]":
        """As a series' `search`, in every series."""
        from fcluster_core.series.search import search

        found = search(self._store, list(map(self._store.require, self)), os.fspath(query))
        warn(found.warning)
        return found.matches

    def add_actor_photographs(self, folder: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
        """Keep faces to suggest actors by. Returns what was done, and what could not be."""
        return self._change(actors.add_actor_photographs, os.fspath(folder))

    def edit_actor(
        self, actor: str, *, name: str | None = None, external_id: str | None = None
    ) -> str:
        """Change an actor's name or external id."""
        return self._change(actors.edit_actor, actor, name, external_id)

    def forget_actor(self, actor: str) -> str:
        """Erase an actor for good, with their photographs and each person whom they play."""
        answer = self._change(erase.forget_actor, actor)
        return answer if has_server() else f"{answer} {erase.PORTRAIT_STAYS}"

    def __getitem__(self, name: str) -> Series:
        """A series at its newest revision."""
        return Series(self._store, self._store.require(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.series())

    def __repr__(self) -> str:
        return f"fcluster.open({self._store.location()!r})"

    def _change(self, use_case: Callable[..., R], *args: object) -> R:
        return run_change(use_case, (self._store,), (self._store.url,), *args)


def open(url: str | os.PathLike[str]) -> Store:
    """Open a store by its path or URL. This writes nothing."""
    return Store(url)
