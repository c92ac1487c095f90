"""What an export is asked for, and which kind of export that makes it."""

from pathlib import PurePosixPath
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fcluster_core.advice import option
from fcluster_core.cast.highlights import CutRules
from fcluster_core.errors import UsageError
from fcluster_core.report.exports import Unit

M = TypeVar("M", bound=BaseModel)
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


def _rule(name: str) -> Any:
    """A field of `CutRules`, which is None unless it was given."""
    rule = CutRules.model_fields[name]
    return Field(None, description=f"{rule.description} Default: {rule.default:g}.")


class ExportOptions(BaseModel):
    """The options of `fcluster export`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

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
    gap: float | None = _rule("gap")
    min_length: float | None = _rule("min_length")
    handles: float | None = _rule("handles")
    min_confidence: float | None = _rule("min_confidence")
    overwrite: bool = Field(
        False, description="Replace a file that fcluster did not write, or that has been changed."
    )

    @classmethod
    def of(cls, **given: Any) -> "ExportOptions":
        """None stands for an option that was left out."""
        return _checked(cls, given)

    @property
    def rules(self) -> CutRules:
        """Those of a cut."""
        return _checked(CutRules, {name: getattr(self, name) for name in CutRules.model_fields})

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
                f"{output} must end in {', '.join(_KINDS)}, "
                f"or be a folder for {option('portraits')}."
            )
        for name, (own, files) in _ONLY_FOR.items():
            if kind != own and getattr(self, name) is not None:
                raise UsageError(f"Leave out {option(name)}, which applies only to {files}.")
        if kind == "cut" and not (self.people or self.named_only):
            raise UsageError(
                f"A cut is of some people. Choose them with {option('person', field='people')}."
            )
        return kind


def _checked(model: type[M], given: dict[str, Any]) -> M:
    try:
        return model(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"{fault['loc'][0]} = {fault['input']}: {fault['msg']}.") from error


def suffix_of(output: str) -> str:
    """A path's or a URL's extension, in lower case."""
    return PurePosixPath(output).suffix.lower()
