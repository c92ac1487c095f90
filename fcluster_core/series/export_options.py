"""What an export is asked for, and which kind of export that makes it."""

from pathlib import PurePosixPath
from typing import Any, Literal

from pydantic import Field, ValidationError

from fcluster_core.cast.highlights import CutRules
from fcluster_core.errors import UsageError
from fcluster_core.report.exports import Unit

Kind = Literal["rows", "preview", "cut", "portraits"]
_KINDS: dict[str, Kind] = {
    **dict.fromkeys((".csv", ".json", ".vtt"), "rows"),
    **dict.fromkeys((".edl", ".otio", ".xml"), "cut"),
    ".mp4": "preview",
    ".zip": "portraits",
}
_ONLY_FOR: dict[str, tuple[Kind, str]] = {
    "by": ("rows", ".csv, .json and .vtt"),
    "source": ("preview", "a preview"),
    **dict.fromkeys(CutRules.model_fields, ("cut", ".edl, .otio, .xml and a reel")),
}


class ExportOptions(CutRules):
    """The options of `fcluster export`."""

    episodes: list[str] = Field([], description="Only these episodes.")
    people: list[str] = Field([], description="Only these people, by id or name.")
    named_only: bool = Field(False, description="Leave out the people who have no name.")
    by: Unit | None = Field(
        None,
        description="What a row or cue is about. Default: appearance for .csv, and else scene.",
    )
    reel: bool = Field(False, description="Make the .mp4 a cut with sound, and not a preview.")
    portraits: bool = Field(False, description="Write a portrait of each person into this folder.")
    source: str | None = Field(
        None, description="For a preview: the episode's video, if it has moved."
    )

    @classmethod
    def of(cls, **given: Any) -> "ExportOptions":
        """None stands for an option that was left out."""
        try:
            return cls(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            raise UsageError(f"{fault['loc'][0]} = {fault['input']}: {fault['msg']}.") from error

    def kind(self, output: str) -> Kind:
        """By the output's extension. An option that would have no effect is refused."""
        suffix = suffix_of(output)
        if self.reel and suffix != ".mp4":
            raise UsageError("A reel is an .mp4 file.")
        if self.portraits and _KINDS.get(suffix, "portraits") != "portraits":
            raise UsageError("Portraits go into a folder or a .zip file.")
        kind = "cut" if self.reel else "portraits" if self.portraits else _KINDS.get(suffix)
        if kind is None:
            raise UsageError(
                f"{output} must end in {', '.join(_KINDS)}, or be a folder for --portraits."
            )
        for option, (own, files) in _ONLY_FOR.items():
            if kind != own and getattr(self, option) != ExportOptions.model_fields[option].default:
                raise UsageError(f"--{option.replace('_', '-')} applies only to {files}.")
        if kind == "cut" and not (self.people or self.named_only):
            raise UsageError("A cut is of some people. Choose them with --person.")
        return kind


def suffix_of(output: str) -> str:
    """A path's or a URL's extension, in lower case."""
    return PurePosixPath(output).suffix.lower()
