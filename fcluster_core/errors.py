"""The one exception family. Each message is written for the operator."""


class FclusterError(Exception):
    """Something was refused or failed; the message says what, and what to do next."""


class UsageError(FclusterError):
    """The command or a setting is wrong, and no work has started."""


class VideoError(FclusterError):
    """A file's bytes cannot be used as video."""


class WeightsError(FclusterError):
    """Network weights cannot be had, or do not fit the network."""


class StoreError(FclusterError):
    """The store cannot be read or written as asked."""
