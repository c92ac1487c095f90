"""From templates to pages."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from fcluster.review.guard import MAX_BODY_MB
from fcluster.review.library import OpenSeries
from fcluster.review.view import View
from fcluster.review.words import amount, sentences
from fcluster_core.video.timecode import clock


@dataclass(frozen=True)
class Paging:
    """One page of a long list. A number past the end gives the last page."""

    total: int
    size: int
    wanted: int

    @property
    def count(self) -> int:
        """How many pages there are."""
        return max(1, math.ceil(self.total / self.size))

    @property
    def number(self) -> int:
        """This page, from 1."""
        return min(max(1, self.wanted), self.count)

    @property
    def rows(self) -> slice:
        """This page's part of the list."""
        return slice((self.number - 1) * self.size, self.number * self.size)


def link(path: str, **query: object) -> str:
    """An address in the app. Empty values are left out."""
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters["clock"] = clock
_environment.globals.update(amount=amount, link=link, limit_mb=MAX_BODY_MB, view=None, warnings=())


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """A page or a part of one."""
    return HTMLResponse(_environment.get_template(f"{template}.html").render(values), status)


def render_series(template: str, series: OpenSeries, view: View, /, **values: Any) -> HTMLResponse:
    """A page on one series, whose links all name that series."""
    live, warnings = series.live, []
    if live.fault:
        warnings.append(f"Your corrections are saved, but are not in the tables yet. {live.fault}")
    for lost in live.lost:
        log = [*view.cast.corrections, *lost.entries]
        *_, what = sentences(view.cast, log, series.actor_names(lost.entries))
        warnings.append(f"This was not kept, as someone else changed it at the same time: {what}")
    return render(
        template, view=view, link=partial(link, series=view.name), warnings=warnings, **values
    )
