"""`fcluster run --first`: its length of time, and what it prints."""

import re
from typing import TYPE_CHECKING

import typer

from fcluster.cli.summary import SUMMARY_PEOPLE, count
from fcluster.cli.terminal import complain, say, say_table
from fcluster_core.errors import UsageError
from fcluster_core.video.timecode import clock

if TYPE_CHECKING:
    from fcluster_core.series.first_look import FirstLook

_NUMBER = r"(\d+(?:\.\d+)?)"
_LENGTH = re.compile(rf"(?:{_NUMBER}h)?(?:{_NUMBER}m(?:in)?)?(?:{_NUMBER}s)?")


def parse_length(text: str) -> float:
    """Seconds, from a text such as 90s, 3m or 1h30m. A bare number could mean any of them."""
    match = _LENGTH.fullmatch(text.replace(" ", "").lower())
    hours, minutes, seconds = map(float, match.groups("0")) if match else (0, 0, 0)
    if not (total := 3600 * hours + 60 * minutes + seconds):
        raise UsageError(f"--first {text}: give a length with its unit, such as 90s, 3m or 1h30m.")
    return total


def say_first_look(look: "FirstLook", seconds: float) -> None:
    """Print the cast, and fail if a video was refused."""
    for outcome in look.problems:
        complain(outcome.sentence)
    if look.report:
        people = count(len(look.people), "person", "people")
        say(f"First look: {people} in {clock(look.footage_s)} of video", "bold")
        if look.people:
            say()
            say_table(
                ["Person", "Looks like", ">Screen time", ">Tubes"],
                (
                    (r["person_id"], r["person_name"], clock(r["screen_time_s"]), r["tubes"])
                    for r in look.people[:SUMMARY_PEOPLE]
                ),
            )
        if len(look.people) > SUMMARY_PEOPLE:
            say(f"and {len(look.people) - SUMMARY_PEOPLE} more, in the report")
        say()
        say(f"Took:     {clock(seconds)}. Nothing was published; run without --first to do that.")
        say(f"Report:   {look.report}")
    if look.problems:
        raise typer.Exit(1)
