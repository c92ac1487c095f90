"""Too little memory. A library that lacks it may hang or be killed, so limits are read first."""

import resource

from fcluster_core.errors import FclusterError
from fcluster_core.runtime.limits import usable_memory

MIN_MEMORY, MIN_ADDRESS_SPACE = 600 * 10**6, 3 * 10**9
"""With less, torch and the other libraries cannot even be loaded."""
TOO_LITTLE = (
    "There is too little memory for fcluster, which needs about 2.5 GB and no limit on its "
    "address space (ulimit -v)."
)
_LOADER_FAULTS = ("failed to map segment", "cannot allocate memory", "can't allocate memory")


def require_memory() -> None:
    """Fail before torch is loaded, if that is sure to go wrong."""
    limits = [(resource.getrlimit(resource.RLIMIT_AS)[0], MIN_ADDRESS_SPACE)]
    limits.append((resource.getrlimit(resource.RLIMIT_DATA)[0], MIN_MEMORY))
    limits.append((usable_memory(), MIN_MEMORY))
    if any(0 <= limit < least for limit, least in limits):
        raise FclusterError(TOO_LITTLE)


def is_lack_of_memory(error: BaseException | None) -> bool:
    """Whether an error, or one that led to it, came from too little memory."""
    return error is not None and (
        isinstance(error, MemoryError)
        or any(words in str(error).lower() for words in _LOADER_FAULTS)
        or is_lack_of_memory(error.__cause__)
    )
