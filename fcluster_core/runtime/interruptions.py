"""Making sure that a signal's exception reaches the work that it is to stop."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_DELAY_S = 0.01


@contextmanager
def never_losing(*interruptions: type[BaseException]) -> Iterator[None]:
    """Raise these again if Python drops them, as it does when the signal comes in a `__del__`."""
    usual_hook, lost = sys.unraisablehook, list[BaseException]()

    def raise_again(*_: object) -> None:
        if lost:
            raise lost.pop()

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and isinstance(dropped.exc_value, interruptions):
            lost.append(dropped.exc_value)
            signal.signal(signal.SIGALRM, raise_again)
            signal.setitimer(signal.ITIMER_REAL, _DELAY_S)  # It would be dropped here too.
        else:
            usual_hook(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        lost.clear()
