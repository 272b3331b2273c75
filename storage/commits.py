"""Writes that queue up behind one commit share the next, and with it one sync of the disk.

Each writer still waits until its own write is committed, and fails for no one else's fault.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from agent.errors import StoreError
from agent.store import Conflict
from storage.databases.database import Database, Sql

CUT_OFF = "A write to the database was cut off, so look whether it was made before you try again."


@dataclass(eq=False, slots=True)
class _Write:
    change: Callable[[Sql], None]
    synced: bool
    error: Exception | None = None
    done: bool = False


class Commits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._turns = threading.Condition()
        self._queue: list[_Write] = []
        self._busy = False

    def make(self, change: Callable[[Sql], None], synced: bool) -> None:
        """`change` may run in another thread, and again after a rollback.

        It may refuse, with `Conflict` or `StoreError`, as long as it has written nothing.
        """
        mine, group = _Write(change, synced), []
        try:
            with self._turns:
                self._queue.append(mine)
                self._turns.wait_for(lambda: mine.done or not self._busy)
                if not mine.done:
                    group, self._queue, self._busy = self._queue, [], True
            if group:
                self._commit(group)
        except BaseException:  # Ctrl-C
            for write in group:
                write.error = StoreError(CUT_OFF)
            raise
        finally:
            self._leave(mine, group)
        if mine.error:
            raise mine.error

    def _commit(self, group: list[_Write]) -> None:
        try:
            with self._database.transaction(any(write.synced for write in group)) as sql:
                for write in group:
                    try:
                        write.change(sql)
                    except (Conflict, StoreError) as refusal:
                        write.error = refusal
        except Exception as error:
            if len(group) == 1:
                group[0].error = error
            else:
                self._commit_each([write for write in group if not write.error])

    def _commit_each(self, writes: list[_Write]) -> None:
        for write in writes:
            self._commit([write])
            # It may have met itself: a commit can go through although its answer is lost.
            if isinstance(write.error, Conflict):
                write.error = StoreError(CUT_OFF)

    def _leave(self, mine: _Write, group: list[_Write]) -> None:
        with self._turns:
            if group:
                for write in group:
                    write.done = True
                self._busy = False
                self._turns.notify_all()
            elif mine in self._queue:
                self._queue.remove(mine)
