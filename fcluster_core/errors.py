"""The one exception family. Each message is written for the operator."""

from fcluster_core.advice import repair_hint


class FclusterError(Exception):
    """Something was refused or failed; the message says what, and what to do next."""


class UsageError(FclusterError):
    """The command or a setting is wrong, and no work has started."""


class VideoError(FclusterError):
    """A file's bytes cannot be used as video."""


class PhotographError(FclusterError):
    """A photograph cannot be read, or shows no face."""


class WeightsError(FclusterError):
    """Network weights cannot be had, or do not fit the network."""


class StoreError(FclusterError):
    """The store cannot be read or written as asked."""


class UnwritableStoreError(StoreError):
    """Nothing can be written to the store, so there is no use in going on to other work."""


class UnknownNameError(StoreError, KeyError):
    """The store has no series or episode of this name."""

    __str__ = Exception.__str__  # A KeyError would put its message in quotes.


class NewerFormatError(StoreError):
    """A newer fcluster wrote to the store."""


class CancelledError(FclusterError):
    """An operator cancelled a step of the run."""


class ChangedMeanwhileError(FclusterError):
    """What a correction is about has changed since the operator saw it."""


class LastTubeError(FclusterError):
    """A correction would take every tube from a person, and give them to nobody."""


class ForgottenMeanwhileError(FclusterError):
    """A person was forgotten after a run had read their face, so its results must be deleted."""


class CorruptFileError(StoreError):
    """A file of the store is not what was written. Its one argument is the file's location."""

    def __str__(self) -> str:
        return f"{self.args[0]} is corrupt. {repair_hint()}"
