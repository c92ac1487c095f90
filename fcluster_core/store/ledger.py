"""What the scans of an inbox remember about one series, and which episodes are due."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from pydantic import BaseModel, ConfigDict

MAX_BATCH = 64
"""A backlog is published this many episodes at a time."""
FIRST_RETRY, LAST_RETRY = timedelta(minutes=1), timedelta(days=1)


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Entry(_Record):
    """An episode's files, as last listed. `due` is None once a run has dealt with them."""

    stamp: str
    due: datetime | None
    failures: int = 0
    is_twin: bool = False
    """Whether it was skipped. It is looked at again when any other file goes, as a move between
    two disks, or in a bucket, is a copy and then a deletion."""


class Job(_Record):
    """Episodes, with their stamps, that were handed to the run with this idempotency key."""

    key: str
    stamps: dict[str, str]
    is_outdated: bool = False
    """Whether a file has gone since it started."""


class Ledger(_Record):
    """A series has at most one job at a time."""

    entries: dict[str, Entry] = {}
    job: Job | None = None

    def listed(self, stamps: Mapping[str, str], settled_by: datetime) -> "Ledger":
        """A new or changed file may still be growing, so it is due only once it stops changing."""
        entries = {
            name: old
            if (old := self.entries.get(name)) and old.stamp == stamp
            else Entry(stamp=stamp, due=settled_by)
            for name, stamp in stamps.items()
        }
        if self.entries.keys() <= stamps.keys():
            return Ledger(entries=entries, job=self.job)
        twins = {n: Entry(stamp=e.stamp, due=settled_by) for n, e in entries.items() if e.is_twin}
        job = self.job and self.job.model_copy(update={"is_outdated": True})
        return Ledger(entries=entries | twins, job=job)

    def with_job(self, key: str, now: datetime) -> "Ledger":
        """Hand what is due to a new job, unless there is one already."""
        due = sorted(
            (entry.failures, name)
            for name, entry in self.entries.items()
            if entry.due and entry.due <= now
        )
        if self.job or not due:
            return self
        stamps = {name: self.entries[name].stamp for _, name in due[:MAX_BATCH]}
        return Ledger(entries=self.entries, job=Job(key=key, stamps=stamps))

    def finished(self, failed: Collection[str], twins: Collection[str], now: datetime) -> "Ledger":
        """End the job. A refused file is not tried again. A failed one is, at growing intervals."""
        entries = dict(self.entries)
        for name, stamp in self.job.stamps.items() if self.job else ():
            if (old := entries.get(name)) and old.stamp == stamp:
                pause = min(FIRST_RETRY * 4 ** min(old.failures, 10), LAST_RETRY)
                again = Entry(stamp=stamp, due=now + pause, failures=old.failures + 1)
                due = now if name in twins and self.job and self.job.is_outdated else None
                done = Entry(stamp=stamp, due=due, is_twin=name in twins)
                entries[name] = again if name in failed else done
        return Ledger(entries=entries)
