"""Tracking and embedding a run's videos. One that fails stops no other."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Lock

from fcluster_core.advice import advice
from fcluster_core.errors import CancelledError, FclusterError, UnwritableStoreError
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.memory import TOO_LITTLE, is_lack_of_memory
from fcluster_core.series.admit import Action, Outcome
from fcluster_core.series.prepare import Prepared
from fcluster_core.series.stages import Stages, Start
from fcluster_core.store.manifest import Episode

Step = Callable[[str, str], None]
"""Takes an episode id and a video's URL."""


class Work:
    """The steps may run side by side, on threads."""

    def __init__(self, stages: Stages, prepared: Prepared, start: Start) -> None:
        self.ready: dict[str, Episode] = {}
        """The records that are embedded, or refused."""
        self.outcomes: list[Outcome] = []
        """Of the videos that did not get as far as that."""
        self._stages, self._prepared, self._weights_lock = stages, prepared, Lock()
        self._start = start
        self._started: list[Future[object]] = []

    def track(self, name: str, url: str, sha256: str) -> Episode:
        """Track a video as this episode."""
        return self._stages.track(name, url, sha256, self._prepared.recipe.tracking)

    def embed(self, name: str, record: Episode) -> None:
        """Bring a tracked episode to `ready`."""
        if record.files:
            with self._weights_lock:
                self._prepared.keep_weights(self._stages.store)
            record = self._stages.embed(name, record, self._prepared.recipe)
        self.ready[name] = record

    def start(self, step: Callable[[], None]) -> Future[object]:
        """Start a step. Its error is raised by `wait`."""
        self._started.append(self._start(step))
        return self._started[-1]

    def start_guarded(self, step: Step, name: str, url: str) -> Future[object]:
        """Start a step on a video, as `attempt` does it."""
        return self.start(partial(self.attempt, step, name, url))

    def wait(self) -> None:
        """Wait for all that was started."""
        self._stages.wait(self._started, self._prepared)
        self._started = []

    def attempt(self, step: Step, name: str, url: str) -> None:
        """Do a step on a video now. If it fails, that is the video's outcome."""
        try:
            step(name, url)
        except UnwritableStoreError:
            raise
        except CancelledError:
            self.note(name, url, "cancelled", None)
        except (FclusterError, OSError) as error:
            self.note(name, url, "failed", str(error).rstrip("."))
        except Exception as error:
            self._stages.log_failure(name)
            trace = advice("--verbose", "the run's log")
            cause = TOO_LITTLE if is_lack_of_memory(error) else f"{error!r}; {trace} shows where"
            self.note(name, url, "failed", cause.rstrip("."))

    def note(self, name: str, url: str, action: Action, note: str | None) -> None:
        """Record why a video goes no further."""
        source = public_url(url)
        self.outcomes.append(Outcome(episode=name, source=source, action=action, note=note))
