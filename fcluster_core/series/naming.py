"""Naming many people at once. Each function returns what was done, and what could not be."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from fcluster_core.cast import corrections
from fcluster_core.cast.model import Cast, checked_name
from fcluster_core.errors import FclusterError
from fcluster_core.io.sources import is_folder, read_source
from fcluster_core.io.spreadsheet import as_typed, faults_of, read_rows
from fcluster_core.io.urls import public_url
from fcluster_core.series.correct import Correctable, StoredSeries, say_named
from fcluster_core.store.series import load_series

Outcome = tuple[list[str], list[str]]
_COLUMNS = [("person_id", "person", "id"), ("person_name", "name", "character")]


def use_case_for(source: str) -> Callable[[StoredSeries, str, bool], Outcome]:
    """Names come from a folder of photographs, or else from a CSV."""
    return name_from_photographs if is_folder(source) else name_from_csv


def name_from_photographs(series: StoredSeries, folder: str, dry_run: bool = False) -> Outcome:
    """Name the best match of each photograph in a folder. A dry run gives the similarities."""
    from fcluster_core.series.faces import Searcher, named_faces, photograph_detector  # loads torch

    store, state = series.store, load_series(series.store, series.store.require(series.name))
    cast, searcher = state.cast, Searcher(store, state)
    claims: dict[str, set[str]] = defaultdict(set)
    problems: list[str] = []
    evidence: dict[str, list[str]] = defaultdict(list)
    for path, name, face in named_faces(
        folder, photograph_detector(store, state.recipe.tracking.detector), problems
    ):
        ranked = [
            p for p in searcher.likeness.ranked(searcher.vectors([face])) if p[0] not in cast.hidden
        ]
        nearest = ", ".join(f"{cast.label(person)} {value:.2f}" for person, value in ranked[:2])
        figures = f"Similarities: {nearest or 'none'}; a match needs {searcher.likeness.match:.2f}."
        if ranked and ranked[0][1] >= searcher.likeness.match:
            claims[ranked[0][0]].add(name)
            evidence[ranked[0][0]].append(f"{path}. {figures}")
        else:
            problems.append(f"{path}: nobody in the series matches. {figures}")
    for person in claims.keys() & cast.names:
        claims[person].add(cast.names[person])
    names = _undisputed(claims, problems)
    if dry_run:
        return [
            f"Would name {p} {n}, from {why}" for p, n in names.items() for why in evidence[p]
        ], problems
    return name_all(series, names), problems


def name_from_csv(series: StoredSeries, csv: str, dry_run: bool = False) -> Outcome:
    """Name people from a CSV at a path or URL."""
    cast = load_series(series.store, series.store.require(series.name)).cast
    names, problems = parse_names(cast, read_source(csv), public_url(csv))
    if dry_run:
        return [
            f"Would name {cast.label(person)} {name}." for person, name in names.items()
        ], problems
    return name_all(series, names), problems


def parse_names(cast: Cast, data: bytes, label: str) -> tuple[dict[str, str], list[str]]:
    """The new names in a CSV by person, and what could not be used. `label` is for errors.

    An export has a person on many rows. It is enough to change the name on one of them.
    """
    claims: dict[str, set[str]] = defaultdict(set)
    problems: dict[str, str] = {}
    with faults_of(label):
        for line, cells in read_rows(data, _COLUMNS):
            # A name that was pasted from a web page may have spaces that do not break.
            cells["person_name"] = cells["person_name"].replace("\xa0", " ")
            if cells["person_name"]:
                try:
                    person = cast.person(as_typed(cells["person_id"]))
                    if (name := checked_name(as_typed(cells["person_name"]))) != cast.names.get(
                        person
                    ):
                        claims[person].add(name)
                except FclusterError as error:
                    problems.setdefault(str(error), f"{label}, line {line}: {error}")
    listed = list(problems.values())
    return _undisputed(claims, listed), listed


def name_all(series: Correctable, names: Mapping[str, str]) -> list[str]:
    """Give people their names, by id, in one revision."""

    def change(cast: Cast) -> Cast:
        for person, name in names.items():
            cast = corrections.name(cast, person, name)
        return cast

    _, after = series.correct(change)
    return [say_named(after, after.person(person)) for person in names]


def _undisputed(claims: Mapping[str, set[str]], problems: list[str]) -> dict[str, str]:
    problems += [
        f"{person} is left as it is: it would be both {' and '.join(sorted(names))}."
        for person, names in claims.items()
        if len(names) > 1
    ]
    return {person: min(names) for person, names in claims.items() if len(names) == 1}
