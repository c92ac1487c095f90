"""The questions of the table `review`, one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from fastapi import APIRouter
from fastapi.responses import Response

from fcluster.review.faces import crop_count, faces_of
from fcluster.review.library import OpenSeries, TheSeries
from fcluster.review.rendering import render_series
from fcluster.review.view import Row, View
from fcluster_core.cast.review import asked_person
from fcluster_core.fingerprint import fingerprint

BATCH_ROWS = 64
KEEP_WITHIN = 1000
"""A question that is on the screen stays there, unless it has fallen below this rank."""
_YES = {"merge": "merge", "tube": "confirm", "place": "move"}
router = APIRouter()


@dataclass(frozen=True)
class Question:
    """Whether `first`, a clip or the smaller of two people, is the person `second`."""

    kind: str
    first: str
    second: str
    screen_time_s: float

    @property
    def key(self) -> str:
        """By this a page says which questions it shows, and which were skipped."""
        return fingerprint(self.first, self.second, length=8)


@router.get("/questions")
def questions(series: TheSeries, skip: str = "", showing: str = "") -> Response:
    """The top question, and hidden behind it the next, so that an answer need not wait for one.

    The next one is about another clip or person, so it is seldom settled by the answer.
    """
    view, skipped = series.view(), set(skip.split("."))
    top = _open(view, skipped, KEEP_WITHIN if showing else 0)
    now = next((q for q in top if q.key == showing), None) or next(_open(view, skipped), None)
    asked = [now] if now else []
    if now:
        others = (q for q in _open(view, skipped) if now.first not in (q.first, q.second))
        asked += islice(others, 1)
    cards = [_card(series, view, question) for question in asked]
    return render_series("questions", series, view, cards=cards, has_skipped=bool(skip))


def _open(view: View, skipped: set[str], most: int | None = None) -> Iterator[Question]:
    for batch in view.questions.slice(0, most).to_batches(BATCH_ROWS):
        for row in batch.to_pylist():
            first = row["tube_id"] or row["person_id"]
            question = Question(row["kind"], first, asked_person(row), row["screen_time_s"])
            if question.key not in skipped:
                yield question


def _card(series: OpenSeries, view: View, question: Question) -> Row:
    is_merge = question.kind == "merge"
    left = faces_of(view, question.first) if is_merge else [view.clip(question.first)]
    first, second = view.subjects(question.first, question.second)
    # A merge keeps the first name that it is given, and that should be the larger person's.
    yes = {"merge": [second, first], "tube": [first], "place": [first, second]}[question.kind]
    return {
        "question": question,
        "left": left,
        "crops": 0 if is_merge else crop_count(series, left[0]),
        "right": faces_of(view, question.second, near=left[0]),
        "yes": (_YES[question.kind], yes),
        "no": ("apart", [first, second]),
    }
