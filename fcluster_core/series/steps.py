"""How a clustering runs its long steps. The flows run each as a Prefect task."""

from collections.abc import Callable

RunStep = Callable[[str, Callable[[], None]], None]
"""Takes a step's name and its work. The work is safe to run again after a failure."""


def run_directly(name: str, work: Callable[[], None]) -> None:
    """Run a step here, once."""
    work()
