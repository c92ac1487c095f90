"""The corrections that the pages send. Each says what the operator was shown."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from fcluster.review.library import Library, OpenSeries, TheLibrary, TheSeries
from fcluster.review.rendering import link
from fcluster.review.words import sentences
from fcluster_core.cast.model import NEW, Cast
from fcluster_core.cast.shown import combined, each_fingerprint, log_fingerprint
from fcluster_core.series import actors, correct
from fcluster_core.store.store import Store

MAX_SUBJECTS = 10_000
router = APIRouter(prefix="/do")


class Subject(BaseModel):
    """A person or a clip, with its fingerprint from `View.subjects`."""

    id: str
    shown: str


class Order(BaseModel):
    """What a correction is about."""

    subjects: Annotated[list[Subject], Field(min_length=1, max_length=MAX_SUBJECTS)]
    name: str = ""
    """A person's new name, or an actor's name or id."""
    external_id: str = ""
    even_if_taken: bool = False

    @property
    def ids(self) -> list[str]:
        """The subjects' ids, in the order of the use case's arguments."""
        return [subject.id for subject in self.subjects]

    def shown(self, *more: str) -> str:
        """The fingerprint of the subjects together."""
        return combined([*(subject.shown for subject in self.subjects), *more])


class Step(BaseModel):
    """An undo or a redo, with the fingerprint of the log that was shown."""

    shown: str


class Reply(BaseModel):
    """What the page should say and do."""

    said: str = ""
    is_bad: bool = False
    """Some of it could not be done."""
    undo: str | None = None
    """The `shown` of the step that takes this correction back."""
    ask: str | None = None
    """Nothing was done yet. This is the address of a question to show."""


@dataclass
class _Recorded:
    """Passes a correction on, and keeps what it did, which the reply puts in the pages' words."""

    series: OpenSeries
    casts: tuple[Cast, Cast] | None = None

    @property
    def store(self) -> Store:
        return self.series.live.store

    def correct(self, correction: correct.Change) -> tuple[Cast, Cast]:
        self.casts = self.series.live.correct(correction)
        return self.casts

    def reply(self) -> Reply:
        if not self.casts or self.casts[0] is self.casts[1]:
            return Reply(said="It is so already.")
        before, after = self.casts
        new = slice(len(before.corrections), None)
        said = sentences(after, after.corrections, self.series.actor_names(after.corrections[new]))[
            new
        ]
        return Reply(said=" ".join(said), undo=log_fingerprint(after))


@router.post("/name")
def name(series: TheSeries, order: Order) -> Reply:
    """Name a person. If the name is taken, the merge is offered first."""
    view, person = series.view(), order.ids[0]
    others = [p for p in view.cast.called(order.name) if p != view.cast.current.get(person)]
    if others and not order.even_if_taken:
        offer = link("/merge", series=view.name, id=person, into=others[0], name=order.name)
        return Reply(ask=offer)
    correct.name_person(target := _Recorded(series), person, order.name, order.shown())
    return target.reply()


@router.post("/undo")
def undo(library: TheLibrary, series: TheSeries, step: Step) -> Reply:
    """Take back the latest correction."""
    return _step(library, series, "undo", step)


@router.post("/redo")
def redo(library: TheLibrary, series: TheSeries, step: Step) -> Reply:
    """Make the correction that was last undone again."""
    return _step(library, series, "redo", step)


@router.post("/edit-actor")
def edit_actor(library: TheLibrary, order: Order) -> Reply:
    """Change an actor's name and external id."""
    return Reply(said=actors.edit_actor(library.store, order.ids[0], order.name, order.external_id))


@router.post("/{action}")
def other(
    series: TheSeries,
    action: Literal[
        "merge", "move", "split", "confirm", "apart", "reject", "hide", "show", "link", "unlink"
    ],
    order: Order,
) -> Reply:
    """The other corrections. Where clips and a person are given, the person comes last."""
    target, ids, shown = _Recorded(series), order.ids, order.shown()
    match action:
        case "merge":
            correct.merge_people(target, ids, shown)
        case "move":
            correct.move_tubes(target, ids[:-1], ids[-1], shown)
        case "split":
            new = each_fingerprint(series.view().cast, [NEW])
            correct.move_tubes(target, ids, NEW, order.shown(*new))
        case "confirm":
            correct.confirm_tubes(target, ids, shown)
        case "apart":
            correct.tell_apart(target, ids[0], ids[-1], shown)
        case "reject":
            correct.reject_tubes(target, ids[:-1], ids[-1], shown)
        case "link":
            actors.link_actor(target, ids[0], order.name, order.external_id, shown)
        case "unlink":
            actors.unlink_actor(target, ids[0], order.name, shown)
        case "hide" | "show":
            correct.hide_person(target, ids[0], action == "hide", shown)
    return target.reply()


def _step(
    library: Library, series: OpenSeries, which: Literal["undo", "redo"], step: Step
) -> Reply:
    """These are committed at once. From the journal, one could meet another operator's entry."""
    live, cast = series.live, series.view().cast
    log = [*cast.corrections, *(cast.undone[-1:] if which == "redo" else ())]
    said = sentences(cast, log, series.actor_names(log[-1:]))
    live.publish()
    use_case = correct.undo_correction if which == "undo" else correct.redo_correction
    use_case(correct.StoredSeries(live.store, live.name), step.shown)
    library.announcer.add(live.store.require(live.name))
    return Reply(said=f"{'Undone' if which == 'undo' else 'Redone'}: {said[-1]}")
